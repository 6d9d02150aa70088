"""The back end for Whisper checkpoints, on CTranslate2."""

import hashlib
import logging
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from filelock import FileLock

from tieng.atomic import atomic_folder
from tieng.audio.energy import voiced_frames
from tieng.audio.fbank import FRAME_SHIFT_SECONDS
from tieng.audio.load import SAMPLE_RATE, lift_quiet
from tieng.audio.names import file_stamp
from tieng.audio.pauses import Piece
from tieng.audio.speech import holds_speech, speech_probabilities
from tieng.home import cache_folder
from tieng.recognize.encoding import Work
from tieng.recognize.outside import loading, segment_of, spelled
from tieng.recognize.recognizer import LoadOptions, Recognizer
from tieng.transcript import Segment, Word

log = logging.getLogger(__name__)

PROMPT = ("<|startoftranscript|>", "<|vi|>", "<|transcribe|>", "<|notimestamps|>")
WINDOW_SAMPLES = 28 * SAMPLE_RATE  # the encoder always takes 30 s, so a recording's pieces are joined
STEP_SECONDS = 0.02  # of the encoder's output
SPARE_TOKENS, TOKENS_PER_SECOND, MAX_TOKENS = 16, 20, 440
# Text that compresses better than this is a loop. It is decoded again with no run of so many tokens twice.
LOOP_COMPRESSION, LOOP_TOKENS = 2.4, 4
# Whisper's own test for an invention: it thinks that nothing is said, and is unsure of what it wrote.
NO_SPEECH, UNSURE_LOG_PROB = 0.6, -1.0


@dataclass(frozen=True, kw_only=True)
class Whisper(Recognizer):
    model: Any
    extractor: Any
    tokenizer: Any
    beam: int

    @classmethod
    def open(cls, folder: Path, given: LoadOptions) -> Self:
        with loading(folder, given, "ctranslate2"):
            import ctranslate2
            from transformers import AutoTokenizer, WhisperFeatureExtractor

            stored = "int8" if given.precision == "int8" else "float16"
            computed = "float32" if (given.device, stored) == ("cpu", "float16") else stored
            model = ctranslate2.models.Whisper(
                str(_converted(folder, stored)),
                given.device,
                compute_type=computed,
                intra_threads=given.threads,
            )
            if not model.is_multilingual:
                raise ValueError("this Whisper knows English alone")
            return cls(
                folder=folder,
                detector=speech_probabilities,
                model=model,
                extractor=WhisperFeatureExtractor.from_pretrained(folder),
                tokenizer=AutoTokenizer.from_pretrained(
                    folder, trust_remote_code=False, clean_up_tokenization_spaces=False
                ),
                beam=1 if given.method == "greedy" else given.beam or 1,
            )

    def recognize(self, works: Iterable[Work]) -> Iterator[Segment | Work]:
        """Whisper hears only the pieces that hold speech, since it invents words for the others."""
        window: list[Piece] = []
        for work in works:
            if (piece := work.piece) and not holds_speech(piece.samples):
                yield segment_of(piece, [])
                continue
            if window and (
                not piece
                or piece.channel != window[0].channel
                or sum(len(item.samples) for item in (*window, piece)) > WINDOW_SAMPLES
            ):
                yield from self._segments(window)
                window = []
            if piece:
                window.append(piece)
            else:
                yield work

    def _segments(self, pieces: Sequence[Piece]) -> Iterator[Segment]:
        clips = [lift_quiet(piece.samples) for piece in pieces]
        words, start = spelled(self._words(np.concatenate(clips))), 0.0
        for piece in pieces:
            end = start + piece.end - piece.start
            own = [word for word in words if piece is pieces[-1] or word.start + word.end < 2 * end]
            yield segment_of(piece, [replace(w, start=w.start - start, end=w.end - start) for w in own])
            words, start = words[len(own) :], end

    def _words(self, samples: np.ndarray) -> list[Word]:
        from ctranslate2 import StorageView

        features = self.extractor(samples, sampling_rate=SAMPLE_RATE, return_tensors="np").input_features
        encoded = self.model.encode(StorageView.from_array(np.ascontiguousarray(features)))
        seconds, prompt = len(samples) / SAMPLE_RATE, self.tokenizer.convert_tokens_to_ids(list(PROMPT))
        if not (tokens := self._tokens(encoded, prompt, seconds)):
            return []
        [found] = self.model.align(encoded, prompt[:-1], [tokens], round(seconds / FRAME_SHIFT_SECONDS))
        places, steps = np.array(found.alignments).T
        # Each token begins at the first step that attends to it, and the last entry ends the text.
        times = (
            steps[np.searchsorted(places, np.arange(len(tokens) + 1)).clip(max=len(steps) - 1)] * STEP_SECONDS
        )
        names = self.tokenizer.convert_ids_to_tokens(tokens)
        firsts = [place for place, name in enumerate(names) if not place or name.startswith("Ġ")]  # a space
        voiced = voiced_frames(samples)
        return [
            Word(
                self.tokenizer.decode(tokens[first:last]).strip(),
                *_without_pause(float(times[first]), float(times[last]), voiced),
                float(np.prod(found.text_token_probs[first:last])),
            )
            for first, last in zip(firsts, [*firsts[1:], len(tokens)], strict=True)
        ]

    def _tokens(self, encoded: Any, prompt: list[int], seconds: float) -> list[int]:
        most = min(SPARE_TOKENS + int(TOKENS_PER_SECOND * seconds), MAX_TOKENS)
        for unrepeated in (0, LOOP_TOKENS):
            [result] = self.model.generate(
                encoded,
                [prompt],
                beam_size=self.beam,
                max_length=2 * most,  # CTranslate2 writes at most half of this
                no_repeat_ngram_size=unrepeated,
                return_scores=True,
                return_no_speech_prob=True,
            )
            tokens = [token for token in result.sequences_ids[0] if token < self.tokenizer.eos_token_id]
            text = self.tokenizer.decode(tokens).encode()
            if len(tokens) < most - len(prompt) and len(text) < LOOP_COMPRESSION * len(zlib.compress(text)):
                break
        return [] if result.no_speech_prob > NO_SPEECH and result.scores[0] < UNSURE_LOG_PROB else tokens


def _without_pause(start: float, end: float, voiced: np.ndarray) -> tuple[float, float]:
    """Whisper gives every moment to some word, so the quiet at a word's edges is taken off."""
    first = round(start / FRAME_SHIFT_SECONDS)
    sounds = (first + np.flatnonzero(voiced[first : round(end / FRAME_SHIFT_SECONDS)])) * FRAME_SHIFT_SECONDS
    return (float(sounds[0]), float(sounds[-1]) + FRAME_SHIFT_SECONDS) if len(sounds) else (start, end)


def _converted(folder: Path, precision: str) -> Path:
    """The checkpoint in CTranslate2's form, which is made once and kept in the user's cache."""
    from ctranslate2.converters import TransformersConverter

    stamps = [file_stamp(file) for file in sorted(folder.absolute().iterdir()) if file.is_file()]
    cached = (
        cache_folder("whisper") / f"{hashlib.sha256(ascii(stamps).encode()).hexdigest()[:16]}-{precision}"
    )
    if not cached.exists():
        cached.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(cached.with_suffix(".lock")):
            if not cached.exists():
                log.info("converting this Whisper for CTranslate2, once")
                with atomic_folder(cached) as scratch:
                    TransformersConverter(str(folder)).convert(
                        str(scratch), quantization=precision, force=True
                    )
    return cached
