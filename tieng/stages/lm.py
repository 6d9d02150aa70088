"""Stage 3: the KenLM model, from the transcripts and any --lm-text, under lm/."""

import logging
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tieng.corpus.manifest import read_utterances
from tieng.stages.experiment import Experiment
from tieng.stages.prepare import test_sets

log = logging.getLogger(__name__)


def run(exp: Experiment) -> None:
    inputs = {
        "the training data": exp.need("data/train").summary["content"],
        "--lm-text": exp.flags.lm_text,
        "the LM text": exp.stamp(exp.flags.lm_text),
        **exp.section("lm"),
    }
    exp.build("lm", inputs, lambda output: _make(exp, output))


def _make(exp: Experiment, output: Path) -> dict[str, Any]:
    from tieng.lm.build import build_lm

    def sentences(name: str) -> Iterator[str]:
        return (utterance.text for utterance in read_utterances(exp.folder / "data" / name) if utterance.text)

    held_out = [
        name for name in ("dev", *(f"test/{name}" for name in test_sets(exp))) if exp.find(f"data/{name}")
    ]
    summary = build_lm(
        sentences("train"),
        [Path(path) for path in exp.flags.lm_text],
        output,
        **asdict(exp.settings.lm),
        held_out={name: list(sentences(name)) for name in held_out},
        jobs=exp.executor.jobs,
    )
    message = "a %d-gram of %d syllables, %.1f MB; dev perplexity %.0f"
    perplexity = summary.held_out["dev"].perplexity or float("nan")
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
