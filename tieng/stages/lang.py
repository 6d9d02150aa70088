"""Stage 1: the token units and the lexicon, under lang/."""

import logging
from collections import Counter
from pathlib import Path
from typing import Any

from tieng.corpus.manifest import read_utterances
from tieng.errors import TiengError
from tieng.model.folder import read_units
from tieng.model.hub import locate_model
from tieng.stages.experiment import Experiment, digest
from tieng.text.units import bpe_units, syllable_units

log = logging.getLogger(__name__)


def run(exp: Experiment) -> None:
    source = {"--init": exp.flags.init} if exp.flags.init else exp.section("lang")
    inputs = {"the training data": exp.need("data/train").summary["content"], **source}
    with exp.tentative():
        exp.build("lang", inputs, lambda output: _make(exp, output))


def _make(exp: Experiment, output: Path) -> dict[str, Any]:
    utterances = read_utterances(exp.folder / "data/train")
    words = Counter(word for utterance in utterances for word in (utterance.text or "").split())
    if not words:
        raise TiengError(
            "--train has no transcripts; a corpus with emotion labels alone goes to --emotion-train"
        )
    if exp.flags.init:
        units = read_units(locate_model(exp.flags.init, "train"))
    else:
        units = (bpe_units if exp.settings.lang.units == "bpe" else syllable_units)(
            words, exp.settings.lang.size
        )
    units.save(output)
    spellings = {word: units.spell(word) for word in sorted(words)}
    with (output / "lexicon.txt").open("w", encoding="utf-8") as lexicon:
        for word, tokens in spellings.items():
            print(word, *([units.tokens[token] for token in tokens] if tokens else ["<unk>"]), file=lexicon)
    if unspellable := [word for word, tokens in spellings.items() if not tokens]:
        message = "%d words have letters that the units lack, and are left out of their transcripts: %s"
        log.warning(message, len(unspellable), ", ".join(unspellable[:10]))
    log.info("%d units spell %d different words", len(units), len(words) - len(unspellable))
    return {"content": digest(units.tokens)}
