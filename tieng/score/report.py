"""One HTML page. Its size does not grow with the sets that it describes."""

import base64
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import quote

import av
import jinja2
import numpy as np

from tieng.audio.load import SAMPLE_RATE, stream_audio
from tieng.audio.names import AUDIO_SUFFIXES, base_name, has_audio_suffix
from tieng.errors import TiengError
from tieng.formats.outputs import check_output, open_output
from tieng.score.charts import line_chart
from tieng.score.metrics import FIGURES, VLSP_FIGURES, Scores
from tieng.score.summary import all_notes, counts_line, detail_tables, figure_tables, percent, percent_range

log = logging.getLogger(__name__)

WORST = 20
WORDS_SHOWN = 150
IMPORTANCES_SHOWN = 15
CLIP_SECONDS = 20
CLIP_BITS_PER_SECOND = 24_000
# The VLSP 2025 private test, as the third-placed team's paper gives it: SyER, ACC_SER and score.
LEADERBOARD = {"1st": (9.07, 82.21, 88.31), "2nd": (11.38, 79.13, 85.77), "3rd": (12.66, 80.84, 85.39)}


@dataclass(frozen=True)
class AudioSpan:
    """Where an utterance is to be heard, in seconds. Without an end it runs to the end of the file."""

    path: Path
    start: float = 0.0
    end: float | None = None


# From a set's name and an utterance's name in its reference to its audio.
AudioSource = Callable[[str, str], AudioSpan | None]


def write_report(
    output: Path,
    sets: Mapping[str, Scores],
    *,
    curve: Sequence[Mapping[str, Any]] = (),
    importances: Mapping[str, float] | None = None,
    note: str | None = None,
    audio: AudioSource | None = None,
    embed: bool = False,
    before: Mapping[str, Scores] | None = None,
) -> None:
    """`curve` holds {step, loss, dev_error}, and `before` the scores of the model that was fine-tuned.

    Without `audio`, recordings are sought beside each reference. The page links to them, unless `embed`
    asks for copies inside it, which then go wherever the page is sent.
    """
    scored = [one for scores in sets.values() for one in (scores, *scores.rivals)]
    check_output(output, "report", [path for one in scored for path in (one.reference, one.hypothesis)])
    source = audio or (lambda name, utterance: _audio_beside(sets[name].reference, utterance))
    address = _embedded if embed else partial(_link, output)
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(percent=percent, percent_range=percent_range)
    losses = [(point["step"], point.get("loss")) for point in curve]
    errors = [
        (point["step"], 100 * point["dev_error"]) for point in curve if point.get("dev_error") is not None
    ]
    gains = {name: gain for name, gain in (importances or {}).items() if gain > 0}
    page = templates.get_template("report.html").render(
        note=note,
        figures={name: FIGURES[name] for name in VLSP_FIGURES},
        leaderboard=LEADERBOARD,
        sets=[_section(name, scores, source, address) for name, scores in sets.items()],
        before={name: scores.to_json() for name, scores in (before or {}).items() if name in sets},
        embed=embed,
        charts=list(filter(None, [line_chart("Training loss", losses), line_chart("Dev error, %", errors)])),
        importances=[
            (name, gains[name] / sum(gains.values()))
            for name in sorted(gains, key=lambda name: -gains[name])[:IMPORTANCES_SHOWN]
        ],
    )
    with open_output(output) as file:
        file.write(page.encode(errors="replace"))


def _section(
    name: str, scores: Scores, source: AudioSource, address: Callable[[AudioSpan], str | None]
) -> dict[str, Any]:
    result, matched, alignment = scores.to_json(), scores.matched, scores.alignment
    missing = set(matched.missing)  # they are named in the notes, and would crowd out all else
    ranked = np.lexsort((alignment.reference.lengths, -alignment.errors))[
        : np.count_nonzero(alignment.errors)
    ]
    worst = []
    for index in islice((index for index in ranked if matched.labels[index].name not in missing), WORST):
        label, span = matched.labels[index], matched.spans[index] if matched.spans else None
        pairs = list(alignment.pairs(index))
        audio = source(name, label.name)
        if audio and span:
            audio = replace(audio, start=audio.start + max(0, span[0]), end=audio.start + span[1])
        worst.append(
            {
                "name": label.name,
                "span": span,
                "errors": alignment.errors[index],
                "syllables": alignment.reference.lengths[index],
                "emotions": (matched.true_emotions[index], matched.emotions[index]),
                "pairs": pairs[:WORDS_SHOWN],
                "hidden": len(pairs[WORDS_SHOWN:]),
                "clip": audio and address(audio),
            }
        )
    return {
        "name": name,
        "result": result,
        "counts": counts_line(result),
        "notes": all_notes(scores),
        "tables": [*figure_tables(scores), *detail_tables(result)],
        "worst": worst,
    }


def _audio_beside(reference: Path, name: str) -> AudioSpan | None:
    """By the table's path or the bare file name; Common Voice keeps its audio in clips/."""
    suffixes = [""] if has_audio_suffix(name) else sorted(AUDIO_SUFFIXES)
    places = (name.replace("\\", "/"), base_name(name), f"clips/{base_name(name)}")
    paths = (reference.parent / (place + suffix) for place in places for suffix in suffixes)
    return next((AudioSpan(path) for path in paths if os.path.isfile(path)), None)  # noqa: PTH113


def _link(report: Path, audio: AudioSpan) -> str:
    """Audio in the report's own folder moves with it, so only that is named by a relative path."""
    path, folder = audio.path.resolve(), report.resolve().parent
    address = quote(os.fsencode(path.relative_to(folder))) if path.is_relative_to(folder) else path.as_uri()
    if audio.end is not None:
        return f"{address}#t={audio.start:.2f},{audio.end:.2f}"
    return f"{address}#t={audio.start:.2f}" if audio.start else address


def _embedded(audio: AudioSpan) -> str | None:
    """The start of an utterance as MP3, which every browser plays."""
    end = min(audio.start + CLIP_SECONDS, np.inf if audio.end is None else audio.end)
    try:
        samples = _read(audio.path, round(SAMPLE_RATE * audio.start), round(SAMPLE_RATE * max(0, end)))
    except TiengError as error:
        log.warning("no play button: %s", error)
        return None
    if not samples.size:
        return None
    frame = av.AudioFrame.from_ndarray(np.array([samples], np.float32), format="fltp", layout="mono")
    frame.sample_rate = SAMPLE_RATE
    encoded = BytesIO()
    with av.open(encoded, "w", format="mp3") as container:
        stream: Any = container.add_stream("libmp3lame", rate=SAMPLE_RATE)
        stream.cctx.layout, stream.cctx.bit_rate = "mono", CLIP_BITS_PER_SECOND
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return "data:audio/mpeg;base64," + base64.b64encode(encoded.getvalue()).decode()


def _read(path: Path, start: int, end: int) -> np.ndarray:
    """A stretch of a recording that may be hours long."""
    pieces, position = [np.zeros(0, np.float32)], 0
    for (block,) in stream_audio(path):
        if position + len(block) > start:
            pieces.append(block[max(0, start - position) : end - position])
        position += len(block)
        if position >= end:
            break
    return np.concatenate(pieces)
