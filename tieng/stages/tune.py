"""Stage 6: the mixture of language models, the search's weights and the confidence model, under tune/."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from tieng.atomic import write_json
from tieng.model.folder import LM, LM_FILES, copy_lms, read_description, read_lms
from tieng.model.hub import STARTER
from tieng.model.options import NEW_LM_SHARE, TUNED, Method, SearchOptions
from tieng.stages.experiment import Experiment
from tieng.stages.lm import builds_lm
from tieng.stages.output import Output, Outside
from tieng.stages.records import Summary
from tieng.stages.sets import encode_dev, unseen_dev
from tieng.stages.start import find_start

log = logging.getLogger(__name__)

WEIGHTS_FILE = "weights.json"


def outputs(exp: Experiment) -> Iterator[Output]:
    yield Output(
        "tune",
        partial(_make, exp),
        writes=[WEIGHTS_FILE, *LM_FILES],
        reads=lambda: {
            "the exported model": exp.need("export").id,
            "the LM": exp.need("lm").id if builds_lm(exp) else None,
            "the dev set": exp.need("data/dev").id if exp.has_dev else None,
            "the use of the LM": _method(exp),
            "the rescoring LM": Outside.files([exp.settings.decode.rescore_lm]),
        },
        settings=["decode.rescore_lm"],
    )


def check_data(exp: Experiment) -> None:
    if exp.find("data/dev") and not exp.find("tune"):
        unseen_dev(exp)


def _method(exp: Experiment) -> Method:
    """The beam and the precision hardly move the weights, so they can change without tuning again."""
    return "rescore" if exp.settings.decode.method == "rescore" else "fusion"


def _make(exp: Experiment, output: Path) -> Summary:
    start = find_start(exp)
    if start and not exp.has_dev:
        log.info("there is no dev set, so the model keeps its own search weights")
    summary, lms = _tune(exp, start) if exp.has_dev or not start else _untuned(exp, start)
    if start:
        summary["lm_shares"] = copy_lms(lms, output)
    write_json(output / WEIGHTS_FILE, summary)
    return summary


def _weights(options: SearchOptions) -> Summary:
    return {name: getattr(options, name) for name in TUNED}


def _untuned(exp: Experiment, start: Path) -> tuple[Summary, dict[Path, float]]:
    from tieng.lm.mixture import mixed

    own, lms = read_description(start), read_lms(start)
    lms = mixed(lms, exp.folder / "lm" / LM, NEW_LM_SHARE) if builds_lm(exp) else lms
    return _weights(own.search) | {"confidence": own.confidence}, lms


def _tune(exp: Experiment, start: Path | None) -> tuple[Summary, dict[Path, float]]:
    from tieng.decode.tuning import try_decoder, tune_confidence, tune_weights
    from tieng.lm.mixture import load_lm
    from tieng.score.choice import cautious_choice

    decoder, examples = encode_dev(exp, exp.folder / "export", _method(exp))
    plain = try_decoder(replace(decoder, lm=None, rescore_lm=None), examples)
    lms = (
        _mix(exp, start, [example.words for example in examples]) if start else {exp.folder / "lm" / LM: 1.0}
    )
    decoder = replace(decoder, lm=load_lm(lms))
    chosen, summary = tune_weights(decoder, examples), {}
    if start:
        # The start's own LM and weights stay, unless dev shows that others are better.
        own = try_decoder(replace(decoder, lm=load_lm(read_lms(start))), examples)
        trials = [own, try_decoder(decoder, examples), chosen]
        chosen = trials[cautious_choice([trial.errors for trial in trials])]
        lms = read_lms(start) if chosen is own else lms
        summary["start_syer"] = exp.need("export").summary.get("start_syer", own.rate)
    options = chosen.decoder.options
    message = "dev SyER %.1f%% without the LM, %.1f%% at LM weight %.2f and word bonus %.2f"
    log.info(message, 100 * plain.rate, 100 * chosen.rate, options.lm_weight, options.word_bonus)
    summary |= {
        **_weights(options),
        "confidence": tune_confidence(chosen, examples) or decoder.confidence,
        "syer": chosen.rate,
        "syer_without_lm": plain.rate,
    }
    return summary, lms


def _mix(exp: Experiment, start: Path, sentences: list) -> dict[Path, float]:
    """The start's language models, or the starter's general one if it has none, with that of the new text."""
    from tieng.lm.mixture import best_share, load_lm, mixed
    from tieng.lm.query import LanguageModel

    old, new = read_lms(start) or read_lms(STARTER), exp.folder / "lm" / LM
    if not builds_lm(exp) or not (general := load_lm(old)):
        return old
    share = best_share(general, LanguageModel(new), sentences)
    log.info("dev's perplexity is lowest with the new text at a share of %.2f in the LM", share)
    return mixed(old, new, share)
