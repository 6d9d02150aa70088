import numpy as np
import pytest

from tieng.emotion.folds import assign_folds, named_speakers
from tieng.errors import TiengError

RNG = np.random.default_rng(0)
VOICE = np.repeat(np.arange(8), [100, 30, 20, 20, 10, 10, 5, 5])
TIMBRES = RNG.normal(size=(8, 20))[VOICE] + 0.05 * RNG.normal(size=(len(VOICE), 20))
NEGATIVE = RNG.random(len(VOICE)) < 0.3


@pytest.mark.parametrize("name", [str, lambda voice: None, lambda voice: "one name for all"])
def test_folds_never_share_a_voice(name):
    speakers = named_speakers([name(voice) for voice in VOICE], NEGATIVE)
    fold = assign_folds(speakers, TIMBRES, NEGATIVE, 4, seed=0)
    assert set(fold) == {0, 1, 2, 3}
    assert all(len(set(fold[voice == VOICE])) == 1 for voice in range(8))


def test_a_rare_class_is_spread_over_folds():
    negative = VOICE >= 6
    fold = assign_folds(VOICE, TIMBRES, negative, 4, seed=0)
    assert len(set(fold[negative])) == 2


def test_a_class_from_one_speaker_is_refused():
    with pytest.raises(TiengError, match="every negative clip is from the speaker '3'"):
        named_speakers(list(map(str, VOICE)), VOICE == 3)
