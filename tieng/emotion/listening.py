"""The training clips and their perturbed copies, each heard once and kept as a row of a table."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from tieng.audio.fbank import MEL_BINS
from tieng.audio.load import SAMPLE_RATE, lift_quiet
from tieng.emotion.description import Describer, check_sizes
from tieng.emotion.embeddings import timbre
from tieng.emotion.perturb import perturb
from tieng.emotion.prosody import SPEECH_RANGE_DB, loudness
from tieng.emotion.recognized import Recognized

MAX_CLIP_SECONDS = 30
BATCH_SECONDS = 240

type Hear = Callable[[Sequence[np.ndarray]], Sequence[Recognized]]


@dataclass(frozen=True)
class Example:
    name: str
    samples: Callable[[], np.ndarray]  # 16 kHz mono; called once
    emotion: str  # neutral or negative
    speaker: str | None = None
    text: str | None = None
    corpus: str = ""  # clips that share a name were recorded alike


@dataclass
class Table:
    """A row for each clip, followed by the same for each round of copies."""

    sources: dict[str, np.ndarray]
    words: list[tuple[str, ...]]
    perturbed: np.ndarray
    timbres: np.ndarray  # one a clip
    shortened: int = 0


def listen(
    examples: Sequence[Example], hear: Hear, describer: Describer, perturbed: np.ndarray, seed: int
) -> Table:
    """`perturbed` has an entry for each row. The rows go round the examples."""
    clips, count = len(examples), len(perturbed)
    table = Table({}, [()] * count, perturbed, np.zeros((clips, MEL_BINS), np.float32))
    for batch in _one_ahead(_batches(examples, table, seed)):
        for row, heard in zip(batch, hear(list(batch.values())), strict=True):
            name = examples[row % clips].name
            description = describer.describe(heard, name)
            check_sizes(
                description, ((source, rows.shape[1]) for source, rows in table.sources.items()), name
            )
            for source, vector in description.sources.items():
                if source not in table.sources:
                    table.sources[source] = np.empty((count, len(vector)), np.float32)
                table.sources[source][row] = vector
            table.words[row] = description.words
            if row < clips:
                table.timbres[row] = timbre(heard.features, loudness(heard.features) > -SPEECH_RANGE_DB)
    return table


def _batches(examples: Sequence[Example], table: Table, seed: int) -> Iterator[dict[int, np.ndarray]]:
    """The samples of every row, a few minutes at a time."""
    batch: dict[int, np.ndarray] = {}
    for index, example in enumerate(tqdm(examples, "emotion: listening", unit="clip", disable=None)):
        samples = example.samples()
        if (excess := len(samples) - MAX_CLIP_SECONDS * SAMPLE_RATE) > 0:
            samples = samples[excess // 2 :][: MAX_CLIP_SECONDS * SAMPLE_RATE].copy()
            table.shortened += 1
        number = zlib.crc32(example.name.encode(errors="replace"))  # its copies are the same in any set
        for copy, row in enumerate(range(index, len(table.words), len(examples))):
            rng = np.random.default_rng([seed, number, copy])
            batch[row] = lift_quiet(perturb(samples, number + copy, rng) if table.perturbed[row] else samples)
        if sum(map(len, batch.values())) >= BATCH_SECONDS * SAMPLE_RATE or index == len(examples) - 1:
            yield batch
            batch = {}


def _one_ahead(batches: Iterator[dict[int, np.ndarray]]) -> Iterator[dict[int, np.ndarray]]:
    """Read and perturb the next batch while this one is heard."""
    with ThreadPoolExecutor(1) as pool:
        upcoming = pool.submit(next, batches, None)
        while batch := upcoming.result():
            upcoming = pool.submit(next, batches, None)
            yield batch
