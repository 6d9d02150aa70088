"""Stage 1: the token units and the lexicon, under lang/."""

import logging
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tieng.corpus.manifest import read_utterances
from tieng.errors import TiengError
from tieng.model.folder import read_units
from tieng.model.hub import locate_model
from tieng.stages.experiment import Experiment
from tieng.stages.output import IfRecorded, Output
from tieng.stages.records import Summary, digest
from tieng.stages.start import find_start, start_id
from tieng.text.units import BPE_FILE, TOKENS_FILE, bpe_units, syllable_units

log = logging.getLogger(__name__)


def outputs(exp: Experiment) -> Iterator[Output]:
    if exp.trains:
        yield Output(
            "lang",
            partial(_make, exp),
            writes=[TOKENS_FILE, BPE_FILE, "lexicon.txt"],
            reads=lambda: {
                "the training data": exp.need("data/train").summary["content"],
                "--init": exp.flags.init,
                "the starting model": IfRecorded(start_id(exp)),
            },
            settings=[] if exp.flags.init else ["lang"],
        )


def _make(exp: Experiment, output: Path) -> Summary:
    utterances = read_utterances(exp.folder / "data/train")
    words = Counter(word for utterance in utterances for word in (utterance.text or "").split())
    if not words:
        raise TiengError(
            "--train has no transcripts; a corpus with emotion labels alone goes to --emotion-train"
        )
    if exp.flags.init:
        units = read_units(find_start(exp) or locate_model(exp.flags.init, "train"))
    else:
        units = (bpe_units if exp.settings.lang.units == "bpe" else syllable_units)(
            words, exp.settings.lang.size
        )
    units.save(output)
    with (output / "lexicon.txt").open("w", encoding="utf-8") as lexicon:
        for word in sorted(words):
            print(word, *(units.tokens[token] for token in units.nearest_spelling(word)), file=lexicon)
    if unspellable := [word for word in sorted(words) if not units.spell(word)]:
        message = "%d words have letters that the units lack, and are spelled as nearly as can be: %s"
        log.warning(message, len(unspellable), ", ".join(unspellable[:10]))
    log.info("%d units spell %d different words", len(units), len(words) - len(unspellable))
    return {"content": digest(units.tokens)}
