"""Writes tieng/emotion/calm_prosody.npz from a folder of Parquet files that hold calm Vietnamese speech.

python local/fit_calm_prosody.py $CORPORA/vi/train
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.dataset

from tieng.audio.load import load_audio
from tieng.emotion.calm import CALM_PROSODY
from tieng.emotion.description import Describer
from tieng.emotion.listening import Example, listen
from tieng.emotion.options import EmotionOptions
from tieng.recognize.transducer import load_transducer

CLIPS = 400  # each is heard as it is, and once perturbed


def main(folder: Path) -> None:
    corpus = pyarrow.dataset.dataset(sorted(folder.rglob("*.parquet")))
    chosen = np.sort(np.random.default_rng(0).permutation(corpus.count_rows())[:CLIPS])
    hear = load_transducer("starter", emotion=False).hear
    with tempfile.TemporaryDirectory() as work:
        examples = []
        for index, audio in enumerate(corpus.take(chosen)["audio"].to_pylist()):
            (file := Path(work, str(index))).write_bytes(audio["bytes"])
            examples.append(Example(file.name, partial(load_audio, file), "neutral"))
        perturbed = np.arange(2 * len(examples)) >= len(examples)
        rows = listen(examples, hear, Describer(EmotionOptions()), perturbed, 0).sources["prosody"]
    mean = np.nanmean(rows, 0, dtype=np.float64)
    np.savez(CALM_PROSODY, mean=mean, covariance=np.cov(np.where(np.isnan(rows), mean, rows).T))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
