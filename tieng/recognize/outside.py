"""What the back ends for Transformers checkpoints share."""

import importlib.util
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby, pairwise
from operator import attrgetter
from pathlib import Path

from rapidfuzz.distance import Indel

from tieng.audio.pauses import Piece
from tieng.decode.confidence import LIMIT
from tieng.errors import TiengError
from tieng.recognize.recognizer import LoadOptions
from tieng.text.clean import plain_words
from tieng.text.normalize import normalize
from tieng.transcript import Segment, Word

TRANSDUCER_OPTIONS = ("lm", "rescore_lm", "hotwords", "lm_weight", "word_bonus", "hotword_boost")


@contextmanager
def loading(folder: Path, given: LoadOptions, *packages: str) -> Iterator[None]:
    """Refuses what the back end cannot do, and explains a checkpoint that does not load."""
    if not all(map(importlib.util.find_spec, ("torch", "transformers", *packages))):
        raise TiengError(
            "Whisper and wav2vec 2.0 models need more packages: run `local/setup.sh teachers`, "
            "or install tieng with its [teachers] extra"
        )
    unusable = [name for name in TRANSDUCER_OPTIONS if getattr(given, name) is not None]
    if unusable := unusable + ["method"] * (given.method in ("fusion", "rescore")):
        raise TiengError(f"only a Zipformer's search can use {' and '.join(unusable)}; leave that out")
    import torch

    if given.device == "cuda" and not torch.cuda.is_available():
        raise TiengError("PyTorch finds no GPU; check nvidia-smi, or use the CPU")
    try:
        yield
    except Exception as error:  # noqa: BLE001 (the libraries' errors share no narrower base)
        cause = str(error).strip().partition("\n")[0]
        raise TiengError(f"cannot load {folder}: {cause}. Fetch or copy the model again") from None


def spelled(written: Sequence[Word]) -> list[Word]:
    """Words as a model writes them, in the VLSP spelling. Those that read one number share its time."""
    plain = [replace(word, text=text) for word in written for text in plain_words(word.text)]
    spoken = normalize(" ".join(word.text for word in written)).split()
    sources: list[Word | None] = [None] * len(spoken)
    blocks = Indel.editops([word.text for word in plain], spoken).as_matching_blocks()
    done = said = 0
    for first, start, size in blocks:
        sources[start : start + size] = plain[first : first + size]
        # A word that is only in the reading, such as `ngày` before a date, takes a neighbour's place.
        if changed := plain[done:first] or plain[first : first + 1] or plain[-1:]:
            sources[said:start] = [changed[at * len(changed) // (start - said)] for at in range(start - said)]
        done, said = first + size, start + size
    words: list[Word] = []
    texts = iter(spoken)
    for (begin, end, confidence), run in groupby(
        filter(None, sources), attrgetter("start", "end", "confidence")
    ):
        count = len(list(run))
        times = [round(begin + (end - begin) * at / count, 2) for at in range(count + 1)]
        chance = round(min(max(confidence, LIMIT), 1 - LIMIT), 3)
        words += [Word(next(texts), *span, chance) for span in pairwise(times)]
    return words


def segment_of(piece: Piece, words: Sequence[Word]) -> Segment:
    """From words that are timed from the start of the piece."""
    length = piece.end - piece.start

    def moved(time: float) -> float:
        return round(piece.start + min(max(time, 0), length), 2)

    placed = tuple(replace(word, start=moved(word.start), end=moved(word.end)) for word in words)
    return Segment(piece.channel, round(piece.start, 3), round(piece.end, 3), placed)
