"""Stage 8: each test set's transcripts, under decode/SET/, and the starting model's under start/decode/."""

import shutil
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tieng.corpus.manifest import Utterance, read_unreadable, read_utterances
from tieng.corpus.samples import into_shards, named_audio
from tieng.errors import TiengError
from tieng.formats.writers import WRITERS
from tieng.model.folder import EMOTION
from tieng.stages.experiment import Experiment
from tieng.stages.flags import require_files
from tieng.stages.output import Output, Outside
from tieng.stages.records import Summary, digest
from tieng.stages.sets import all_tests, chosen_tests, prepared_test
from tieng.stages.settings import DecodeSettings
from tieng.stages.start import START, find_start
from tieng.text.lines import read_lines
from tieng.transcript import Transcript

if TYPE_CHECKING:
    from tieng.recognize.recognizer import Recognizer

SHARD_UTTERANCES = 128
TRANSCRIPTS, HYPOTHESIS = "transcripts.jsonl", "hypothesis.tsv"
FOLDERS = {"model": "decode", START: "start/decode"}  # where each model's transcripts go


@dataclass(frozen=True)
class _Shard:
    utterances: tuple[Utterance, ...]
    model: Path
    settings: DecodeSettings
    inputs: str  # a digest, so that shards kept from another model are not taken up


def outputs(exp: Experiment) -> Iterator[Output]:
    for name in chosen_tests(exp):
        yield _transcripts(exp, "model", name)
        data = exp.find(prepared_test(exp, name))
        if exp.trains and find_start(exp) and data and data.summary["with_text"]:
            yield _transcripts(exp, START, name)


def check(exp: Experiment) -> None:
    settings = exp.settings.decode
    require_files("decode.hotwords", [settings.hotwords])
    require_files("decode.rescore_lm", [settings.rescore_lm])
    if settings.method == "greedy" and (settings.hotwords or settings.rescore_lm):
        raise TiengError("greedy search cannot use hotwords or a rescoring LM; choose another decode.method")
    if settings.hotwords:
        list(read_lines(Path(settings.hotwords)))
    if settings.rescore_lm:
        from tieng.lm.query import LanguageModel

        LanguageModel(Path(settings.rescore_lm))
    if settings.device == "cuda" and not exp.executor.scheduler:
        from tieng.decode.runtime import require_cuda

        require_cuda()


def decoded_sets(exp: Experiment, model: str = "model") -> list[str]:
    """The test sets that the present model has decoded, as they are now."""
    for name in chosen_tests(exp):
        exp.need(f"decode/{name}")
    return [
        name
        for name in all_tests(exp)
        if (record := exp.find(f"{FOLDERS[model]}/{name}"))
        and (data := exp.find(prepared_test(exp, name)))
        and (record.inputs["the model"], record.inputs["the test set"]) == (exp.need(model).id, data.id)
    ]


def _transcripts(exp: Experiment, model: str, name: str) -> Output:
    return Output(
        f"{FOLDERS[model]}/{name}",
        partial(_make, exp, model, name),
        writes=[TRANSCRIPTS, HYPOTHESIS],
        reads=lambda: {
            "the model": exp.need(model).id,
            "the test set": exp.need(prepared_test(exp, name)).id,
            "the hotwords": Outside.files([exp.settings.decode.hotwords]),
        },
        settings=["decode"],
    )


def _make(exp: Experiment, model: str, name: str, output: Path) -> Summary:
    data, settings = prepared_test(exp, name), exp.settings.decode
    files = Outside.files([settings.hotwords, settings.rescore_lm]).value()
    inputs, kept = digest([exp.need(model).id, exp.need(data).id, files]), output.parent / f".shards-{name}"
    groups = into_shards(read_utterances(exp.folder / data), SHARD_UTTERANCES)
    shards = [_Shard(group, exp.folder / model, settings, inputs) for group in groups]
    done = exp.executor.map(_decode, shards, description=f"decoding {name}", keep=kept)
    transcripts = [Transcript.from_json(item) for shard in done for item in shard]
    transcripts += [Transcript(file, 0.0, ()) for file in read_unreadable(exp.folder / data)]
    transcripts.sort(key=lambda transcript: transcript.name)
    plain = "tsv" if (exp.folder / model / EMOTION).is_dir() else "txt"
    for file, form in ((TRANSCRIPTS, "json"), (HYPOTHESIS, plain)):
        with (output / file).open("w", encoding="utf-8") as stream:
            WRITERS[form](transcripts, stream)
    shutil.rmtree(kept, ignore_errors=True)
    return {"unreadable": [transcript.name for transcript in transcripts if not transcript.duration]}


def _decode(shard: _Shard) -> list[dict[str, Any]]:
    recognizer = _recognizer(shard.model, shard.settings, shard.inputs)
    results = recognizer.transcribe_named(named_audio(shard.utterances))
    return [(result if isinstance(result, Transcript) else result.blank).to_json() for result in results]


@lru_cache(1)
def _recognizer(model: Path, settings: DecodeSettings, _inputs: str) -> "Recognizer":
    from tieng.recognize.recognizer import Recognizer

    return Recognizer.load(model, threads=1, **asdict(settings))
