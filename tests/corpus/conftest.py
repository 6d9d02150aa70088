import zlib

import numpy as np
import pytest
import soundfile

from tieng.corpus.manifest import read_utterances
from tieng.corpus.prepare import prepare_set
from tieng.executor import Executor


@pytest.fixture
def record(tmp_path):
    """Writes noise that is particular to its name, under tmp_path."""

    def record(name, seconds=1.0, channels=1):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        noise = np.random.default_rng(zlib.crc32(name.encode()))
        soundfile.write(path, noise.uniform(-0.3, 0.3, (round(seconds * 16000), channels)), 16000)
        return path

    return record


@pytest.fixture
def write(tmp_path):
    def write(name, *lines):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("".join(line + "\n" for line in lines), encoding="utf-8")

    return write


@pytest.fixture
def prepare(tmp_path):
    """Prepares paths under tmp_path, and gives the summary and the utterances by name."""

    def prepare(*paths, role="train", output="data", emotion_names=None):
        summary = prepare_set(
            [str(tmp_path / path) for path in paths],
            tmp_path / output,
            role=role,
            emotion_names=emotion_names or {},
            executor=Executor(),
        )
        return summary, {utterance.name: utterance for utterance in read_utterances(tmp_path / output)}

    return prepare
