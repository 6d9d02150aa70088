"""A piece of speech reduced to the few kilobytes that the classifier needs."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tieng.emotion.embeddings import pool_layers
from tieng.emotion.options import EmotionOptions
from tieng.emotion.outside import OutsideEncoder
from tieng.emotion.prosody import SPEECH_RANGE_DB, loudness, prosody
from tieng.emotion.recognized import Recognized
from tieng.emotion.vectors import Vectors
from tieng.errors import TiengError

MIN_SPEECH_FRAMES = 10
STEADY_DB = 2  # hiss and hum vary less than this in level, and speech far more


@dataclass(frozen=True)
class Description:
    sources: dict[str, np.ndarray]  # a vector each; NaN marks what could not be measured
    words: tuple[str, ...]
    silent: bool


class Describer:
    def __init__(self, options: EmotionOptions, cache: Path | None = None) -> None:
        self.options = options
        self.vectors = Vectors(Path(options.vectors)) if options.vectors else None
        self.outside = OutsideEncoder(options.encoder, cache) if options.encoder else None

    def describe(self, heard: Recognized, name: str) -> Description:
        level = loudness(heard.features)
        speech, sources = level > -SPEECH_RANGE_DB, {}
        if self.options.prosody:
            sources["prosody"] = prosody(heard.samples, heard.features, level, heard.words)
        if self.options.embeddings:
            sources["embeddings"] = pool_layers(heard.layers, speech)
        if self.outside:
            sources["encoder"] = self.outside.vector(heard.samples, speech)
        if self.vectors:
            sources["vectors"] = self.vectors.read(name)
        silent = not heard.words and (speech.sum() < MIN_SPEECH_FRAMES or level.std() < STEADY_DB)
        return Description(sources, tuple(word.text for word in heard.words), bool(silent))


def check_sizes(description: Description, sizes: Iterable[tuple[str, int]], name: str) -> None:
    for source, size in sizes:
        if (found := len(description.sources[source])) != size:
            raise TiengError(f"'{name}': {found} values of {source}, where the classifier has {size}")
