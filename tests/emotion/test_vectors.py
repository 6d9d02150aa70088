import numpy as np
import pytest

from tieng.emotion.vectors import Vectors
from tieng.errors import TiengError


def test_an_archive_and_a_folder_match_by_base_name(tmp_path):
    np.savez(tmp_path / "all.npz", **{"clips/a.wav": [1, 2], "b": [[0, 2], [2, 4]]})
    np.save(tmp_path / "a.npy", [1, 2])
    np.save(tmp_path / "b.wav.npy", [[0, 2], [2, 4]])
    for vectors in (Vectors(tmp_path / "all.npz"), Vectors(tmp_path)):
        assert [vectors.read(name).tolist() for name in ("a.flac", "x/b.wav")] == [[1, 2], [1, 3]]


@pytest.mark.parametrize(
    ("name", "message"),
    [("absent", "no vector for 'absent'"), ("nan", "finite"), ("pickled", "cannot be read")],
)
def test_an_unusable_vector_is_named(tmp_path, name, message):
    np.savez(tmp_path / "all.npz", nan=[np.nan], pickled=np.array([{}], object))
    with pytest.raises(TiengError, match=message):
        Vectors(tmp_path / "all.npz").read(name)


def test_clashing_names_and_other_files_are_refused(tmp_path):
    np.savez(tmp_path / "all.npz", **{"x/a.wav": [1], "y/a.wav": [2]})
    with pytest.raises(TiengError, match="name the same utterance"):
        Vectors(tmp_path / "all.npz")
    with pytest.raises(TiengError, match="expected emotion vectors"):
        Vectors(tmp_path / "missing.npz")
