"""Stage 8: each test set's transcripts, under decode/SET/."""

import shutil
from dataclasses import asdict, dataclass
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tieng.corpus.manifest import Utterance, read_unreadable, read_utterances
from tieng.corpus.samples import into_shards, load_utterances
from tieng.formats.writers import WRITERS
from tieng.model.folder import EMOTION
from tieng.stages.experiment import Experiment, digest
from tieng.stages.model import assemble
from tieng.stages.prepare import prepare_tests, test_sets
from tieng.stages.settings import DecodeSettings
from tieng.transcript import Transcript

if TYPE_CHECKING:
    from tieng.recognize.recognizer import Recognizer

SHARD_UTTERANCES = 128
TRANSCRIPTS, HYPOTHESIS = "transcripts.jsonl", "hypothesis.tsv"


@dataclass(frozen=True)
class _Shard:
    utterances: tuple[Utterance, ...]
    model: Path
    settings: DecodeSettings
    inputs: str  # a digest, so that shards kept from another model are not taken up


def run(exp: Experiment) -> None:
    settings, model = exp.settings.decode, assemble(exp)
    for name in test_sets(exp) if exp.checking else prepare_tests(exp):
        inputs = {
            "the model": model.id,
            "the test set": exp.need(f"data/test/{name}").id,
            "the hotwords": exp.stamp([settings.hotwords]),
            **exp.section("decode"),
        }
        exp.build(f"decode/{name}", inputs, partial(_make, exp, name, digest(inputs)))
        shutil.rmtree(_kept_shards(exp, name), ignore_errors=True)


def decoded_sets(exp: Experiment) -> list[str]:
    """The test sets that the present model has decoded."""
    model = exp.need("model").id
    for name in exp.given_tests or test_sets(exp):
        exp.need(f"decode/{name}")
    records = {name: exp.find(f"decode/{name}") for name in test_sets(exp)}
    return [name for name, record in records.items() if record and record.inputs["the model"] == model]


def _kept_shards(exp: Experiment, name: str) -> Path:
    return exp.folder / "decode" / f".shards-{name}"


def _make(exp: Experiment, name: str, inputs: str, output: Path) -> dict[str, Any]:
    data, model = exp.folder / "data/test" / name, exp.folder / "model"
    groups = into_shards(read_utterances(data), SHARD_UTTERANCES)
    shards = [_Shard(group, model, exp.settings.decode, inputs) for group in groups]
    done = exp.executor.map(_decode, shards, description=f"decoding {name}", keep=_kept_shards(exp, name))
    transcripts = [Transcript.from_json(item) for shard in done for item in shard]
    transcripts += [Transcript(file, 0.0, ()) for file in read_unreadable(data)]
    transcripts.sort(key=lambda transcript: transcript.name)
    for file, form in ((TRANSCRIPTS, "json"), (HYPOTHESIS, "tsv" if (model / EMOTION).is_dir() else "txt")):
        with (output / file).open("w", encoding="utf-8") as stream:
            WRITERS[form](transcripts, stream)
    return {"unreadable": [transcript.name for transcript in transcripts if not transcript.duration]}


def _decode(shard: _Shard) -> list[dict[str, Any]]:
    # Whole files are streamed, so that a long one is never held in memory.
    whole = [item for item in shard.utterances if item.whole and item.channel is None]
    parts = load_utterances(item for item in shard.utterances if not item.whole or item.channel is not None)
    recordings = chain(
        ((item.name, item.audio) for item in whole), ((item.name, audio) for item, audio in parts)
    )
    results = _recognizer(shard.model, shard.settings, shard.inputs).transcribe_named(recordings)
    return [(result if isinstance(result, Transcript) else result.blank).to_json() for result in results]


@lru_cache(1)
def _recognizer(model: Path, settings: DecodeSettings, _inputs: str) -> "Recognizer":
    from tieng.recognize.recognizer import Recognizer

    return Recognizer.load(model, threads=1, **asdict(settings))
