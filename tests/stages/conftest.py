import shutil

import pytest


@pytest.fixture
def exp(experiment, tmp_path):
    return shutil.copytree(experiment, tmp_path / "moved")


@pytest.fixture
def watch():
    """Gives a function that names the outputs made since `watch` was called."""

    def written(exp):
        return {
            str(path.parent.relative_to(exp)): path.stat().st_mtime_ns for path in exp.rglob(".stage.json")
        }

    def watch(exp):
        before = written(exp)
        return lambda: {name for name, time in written(exp).items() if time != before.get(name)}

    return watch


@pytest.fixture
def plain_table(speech, tmp_path):
    """Twenty training utterances, without their emotions."""
    rows = [line.split("\t") for line in (speech / "train/labels.tsv").read_text().splitlines()[1:21]]
    table = tmp_path / "plain.tsv"
    table.write_text("path\ttext\n" + "".join(f"{speech / 'train' / row[0]}\t{row[3]}\n" for row in rows))
    return table
