import pytest

from tieng.errors import TiengError
from tieng.home import HOME
from tieng.stages.flags import Flags, update_flags
from tieng.stages.settings import Settings, load_settings, named_architecture


def test_every_shipped_recipe_and_size_loads():
    for path in HOME.glob("recipes/*.yaml"):
        assert isinstance(load_settings(path.stem, {}), Settings)
    assert len({named_architecture(path.stem) for path in HOME.glob("conf/model/*.yaml")}) == 6


def test_changes_are_typed():
    changes = {
        "model": "small",
        "model.layers": "1,1,1,1,1,1",
        "train.lr": "1e-3",
        "data.emotions.happy": "neutral",
    }
    settings = load_settings("demo", changes | {"train.minutes": "5"})
    assert settings.model.layers == (1,) * 6 and settings.model.dim[1] == 256
    assert (settings.train.lr, settings.train.minutes) == (0.001, 5)
    assert settings.data.emotions == {"happy": "neutral"}
    assert load_settings("demo", {"train.minutes": "5", "train.epochs": "2"}).train.minutes is None


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("lm.order", "2.5", "whole number"),
        ("lm.order", "9", "from 2 to 6"),
        ("train.minutes", "nan", "must be from"),
        ("train.clean", "maybe", "true or false"),
        ("decode.method", "best", "one of greedy"),
        ("model", "smal", "did you mean 'small'"),
        ("model.layers", "1,1", "one entry a stack"),
        ("trian.epochs", "3", "did you mean 'train.epochs'"),
        ("train", "3", "a section"),
    ],
)
def test_bad_changes_say_why(name, value, message):
    with pytest.raises(TiengError, match=message):
        load_settings("demo", {name: value})


def test_test_sets_are_named_after_their_folders(tmp_path):
    paths = [tmp_path / name for name in ("vi/test", "en/test", "vi/private")]
    for path in paths:
        path.mkdir(parents=True)
    flags, names = update_flags(Flags("demo"), {}, [*map(str, paths), f"mine={paths[0]}"], None, [], [])
    assert set(names) == {"vi_test", "en_test", "private", "mine"}
    assert update_flags(flags, {}, [str(paths[2])], None, [], []) == (flags, ["private"])
