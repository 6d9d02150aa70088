"""Stage 6: the search's weights and the confidence model, chosen on dev, under tune/."""

import logging
from dataclasses import asdict
from itertools import tee
from pathlib import Path
from typing import Any

from tqdm import tqdm

from tieng.atomic import write_json
from tieng.audio.load import AudioError
from tieng.corpus.manifest import read_utterances
from tieng.corpus.samples import load_utterances
from tieng.model.folder import LM
from tieng.model.options import Method
from tieng.stages.experiment import Experiment

log = logging.getLogger(__name__)

# More dev speech than this would hardly move the weights.
MAX_SECONDS = 3600


def run(exp: Experiment) -> None:
    inputs = {
        "the exported model": exp.need("export").id,
        "the LM": exp.need("lm").id,
        "the dev set": exp.need("data/dev").id,
        "the use of the LM": _method(exp),
        "the rescoring LM": exp.stamp([exp.settings.decode.rescore_lm]),
        "decode.rescore_lm": exp.settings.decode.rescore_lm,
    }
    exp.build("tune", inputs, lambda output: _make(exp, output))


def _method(exp: Experiment) -> Method:
    """The beam and the precision hardly move the weights, so they can change without tuning again."""
    return "rescore" if exp.settings.decode.method == "rescore" else "fusion"


def _make(exp: Experiment, output: Path) -> dict[str, Any]:
    from tieng.decode.tuning import Example, tune
    from tieng.recognize.recognizer import Recognizer

    recognizer = Recognizer.load(
        exp.folder / "export",
        lm=exp.folder / "lm" / LM,
        rescore_lm=exp.settings.decode.rescore_lm,
        method=_method(exp),
    )
    utterances = [utterance for utterance in read_utterances(exp.folder / "data/dev") if utterance.text]
    utterances = utterances[:: 1 + int(sum(utterance.duration for utterance in utterances) / MAX_SECONDS)]
    loaded, again = tee(
        (item, clip) for item, clip in load_utterances(utterances) if not isinstance(clip, AudioError)
    )
    encoded = tqdm(
        recognizer.encode(samples for _, samples in loaded), "encode", len(utterances), disable=None
    )
    examples = [
        Example(pieces, str(item.text).split()) for pieces, (item, _) in zip(encoded, again, strict=True)
    ]
    tuned = tune(recognizer.decoder, examples)
    message = "dev SyER %.1f%% without the LM, %.1f%% at LM weight %.2f and word bonus %.2f"
    log.info(message, 100 * tuned.syer_without_lm, 100 * tuned.syer, tuned.lm_weight, tuned.word_bonus)
    write_json(output / "weights.json", asdict(tuned))
    return asdict(tuned)
