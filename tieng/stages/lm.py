"""Stage 3: the KenLM model, from the transcripts and any --lm-text, under lm/."""

import logging
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

from tieng.corpus.manifest import read_utterances
from tieng.model.folder import LM
from tieng.stages.experiment import Experiment
from tieng.stages.flags import require_files
from tieng.stages.output import Output, Outside
from tieng.stages.records import Summary
from tieng.stages.sets import all_tests, prepared_test

log = logging.getLogger(__name__)


def outputs(exp: Experiment) -> Iterator[Output]:
    if builds_lm(exp):
        yield Output(
            "lm",
            partial(_make, exp),
            writes=[LM, "overlap-*.txt"],
            reads=lambda: {
                "the training data": exp.need("data/train").summary["content"] if exp.trains else None,
                "--lm-text": exp.flags.lm_text,
                "the LM text": Outside.files(exp.flags.lm_text),
            },
            settings=["lm"],
        )


def builds_lm(exp: Experiment) -> bool:
    return exp.trains or bool(exp.flags.lm_text)


def check(exp: Experiment) -> None:
    from tieng.lm.estimate import check_settings
    from tieng.lm.text import text_files

    if builds_lm(exp):
        require_files("--lm-text", exp.flags.lm_text)
        text_files([Path(path) for path in exp.flags.lm_text])
        check_settings(exp.settings.lm.order, exp.settings.lm.prune)


def _make(exp: Experiment, output: Path) -> Summary:
    from tieng.lm.build import build_lm

    def sentences(name: str) -> Iterator[str]:
        return (utterance.text for utterance in read_utterances(exp.folder / name) if utterance.text)

    held_out = {f"test/{name}": prepared_test(exp, name) for name in all_tests(exp)} | {"dev": "data/dev"}
    summary = build_lm(
        sentences("data/train") if exp.trains else (),
        [Path(path) for path in exp.flags.lm_text],
        output,
        **asdict(exp.settings.lm),
        held_out={name: list(sentences(data)) for name, data in held_out.items() if exp.find(data)},
        jobs=exp.executor.jobs,
    )
    dev = summary.held_out.get("dev")
    perplexity = f"; dev perplexity {dev.perplexity:.0f}" if dev and dev.perplexity else ""
    message = "a %d-gram of %d syllables, %.1f MB%s"
    log.info(message, exp.settings.lm.order, summary.syllables, summary.bytes / 1e6, perplexity)
    for name, result in summary.held_out.items():
        if result.in_lm_text:
            listing = f"overlap-{name.replace('/', '-')}.txt"
            (output / listing).write_text("\n".join(result.in_lm_text) + "\n", encoding="utf-8")
            log.warning(
                "%d sentences of %s are also in the LM's text: see lm/%s",
                len(result.in_lm_text),
                name,
                listing,
            )
    return {"syllables": summary.syllables, "ngrams": summary.ngrams}
