"""A recipe's settings: read from recipes/ and conf/, changed by --set, and checked before any work."""

import types
import typing
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, field, is_dataclass
from pathlib import Path
from typing import Any, Literal

import yaml

from tieng.emotion.options import EmotionOptions
from tieng.errors import TiengError, unknown_name
from tieng.home import HOME
from tieng.model.options import Device, Method, Precision, SearchOptions
from tieng.ranges import check_ranges, within
from tieng.text.lines import read_lines
from tieng.train.options import Architecture, Augmentation, TrainOptions


@dataclass(frozen=True)
class DataSettings:
    max_seconds: float = within(30.0, 1, 120)  # of a training utterance
    emotions: dict[str, str] = field(default_factory=dict)  # added to conf/emotions.yaml
    weights: dict[str, float] = field(default_factory=dict)  # of an hour of each corpus; unnamed ones have 1
    synthesize: tuple[int, ...] = within((), 1, 100_000)  # train, dev and test utterances, without --train

    def __post_init__(self) -> None:
        if len(self.synthesize) not in (0, 3):
            raise ValueError("synthesize needs three counts: train, dev and test")
        if not all(0 < weight <= 1000 for weight in self.weights.values()):
            raise ValueError("weights must be above 0, and at most 1000")


@dataclass(frozen=True)
class LangSettings:
    units: Literal["syllable", "bpe"] = "syllable"
    size: int = within(500, 150, 10_000)


@dataclass(frozen=True)
class LmSettings:
    order: int = within(5, 2, 6)
    prune: tuple[int, ...] = within((0, 0, 0, 1, 1), 0, 1000)
    transcript_repeats: int = within(4, 1, 1000)
    max_words: int = within(5000, 0, 10_000_000)


@dataclass(frozen=True)
class DecodeSettings:
    method: Method = SearchOptions.method
    beam: int = within(SearchOptions.beam, 1, 200)
    precision: Precision = "int8"
    device: Device = "cpu"
    rescore_lm: str | None = None
    hotwords: str | None = None


@dataclass(frozen=True)
class ReportSettings:
    embed_audio: bool = False


@dataclass(frozen=True)
class SubmitSettings:
    format: Literal["tsv", "ctm", "auto"] = "tsv"  # auto: the TSV if the model has an emotion classifier
    member_name: str = "{role}.ctm"


@dataclass(frozen=True)
class Settings:
    closed_track: bool = False
    data: DataSettings = DataSettings()
    lang: LangSettings = LangSettings()
    lm: LmSettings = LmSettings()
    model: Architecture | None = None  # None: a size from conf/model/ that suits the data and the hardware
    augment: Augmentation = Augmentation()
    train: TrainOptions = TrainOptions()
    decode: DecodeSettings = DecodeSettings()
    emotion: EmotionOptions = EmotionOptions()
    report: ReportSettings = ReportSettings()
    submit: SubmitSettings = SubmitSettings()


def find_recipe(recipe: str) -> Path:
    path = Path(recipe) if recipe.endswith((".yaml", ".yml")) else HOME / "recipes" / f"{recipe}.yaml"
    if not path.is_file():
        raise unknown_name("recipe", recipe, (known.stem for known in (HOME / "recipes").glob("*.yaml")))
    return path


def load_settings(recipe: str, changes: Mapping[str, str]) -> Settings:
    """`changes` maps dotted names to values in YAML, in the order given."""
    values = {name: _expand(name, value) for name, value in _read(find_recipe(recipe)).items()}
    for name, text in changes.items():
        try:
            value = yaml.safe_load(text)
        except yaml.YAMLError:
            value = text
        section, *path = name.split(".")
        if not path:
            values[section] = _expand(section, value)
            continue
        if section == "model" and values.get(section) is None:
            raise TiengError(
                f"this recipe chooses the model's size itself; give --set model=cpu before {name}"
            )
        target = values
        for key in (section, *path[:-1]):
            if not isinstance(target.get(key), dict):
                target[key] = {}
            target = target[key]
        target[path[-1]] = value
        if name == "train.epochs":
            target["minutes"] = None
    return _convert(Settings, values, "")


def setting_values(settings: Settings, names: Iterable[str]) -> dict[str, Any]:
    """By dotted name. A name in `names` may also be a whole section."""
    values: dict[str, Any] = {}
    for name in names:
        section, _, key = name.partition(".")
        if group := getattr(settings, section):
            values |= {f"{section}.{found}": v for found, v in asdict(group).items() if key in ("", found)}
    return values


def default_values(recorded: Collection[str]) -> dict[str, Any]:
    """What each setting is taken to have been where a record does not name it."""
    named_model = any(name.startswith("model.") for name in recorded)
    defaults = Settings(model=Architecture() if named_model else None)
    return setting_values(defaults, (name for name, value in vars(defaults).items() if is_dataclass(value)))


def named_architecture(name: str) -> Architecture:
    return architecture_of(_expand("model", name))


def architecture_of(values: Any) -> Architecture:
    return _convert(Architecture, values, "model")


def _read(path: Path) -> dict[str, Any]:
    try:
        values = yaml.safe_load("\n".join(read_lines(path))) or {}
    except yaml.YAMLError as error:
        raise TiengError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(values, dict):
        raise TiengError(f"{path} should hold `name: value` lines")
    return values


def _expand(section: str, value: Any) -> Any:
    """A section given as a name is the file conf/SECTION/NAME.yaml."""
    folder = HOME / "conf" / str(section)
    if (section, value) == ("model", "auto"):
        return None
    if not isinstance(value, str) or not folder.is_dir():
        return value
    if value not in (known := [path.stem for path in folder.glob("*.yaml")]):
        raise unknown_name(section, value, known)
    return _read(folder / f"{value}.yaml")


def _names(kind: Any, prefix: str = "") -> list[str]:
    names = []
    for name, hint in typing.get_type_hints(kind).items():
        section = next(filter(is_dataclass, (hint, *typing.get_args(hint))), None)
        names += [prefix + name, *(_names(section, f"{prefix}{name}.") if section else ())]
    return names


def _convert(hint: Any, value: Any, name: str) -> Any:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        return None if value is None else _convert(arguments[0], value, name)
    if is_dataclass(hint) and isinstance(value, dict):
        return _convert_section(hint, value, f"{name}." if name else "")
    if origin is tuple:
        items = value.replace(",", " ").split() if isinstance(value, str) else value
        return tuple(
            _convert(arguments[0], item, name) for item in (items if isinstance(items, list) else [items])
        )
    if origin is dict and isinstance(value, dict):
        return {str(key): _convert(arguments[1], item, f"{name}.{key}") for key, item in value.items()}
    if origin is Literal:
        if value not in arguments:
            raise TiengError(f"{name} must be one of {', '.join(arguments)}, not '{value}'")
        return value
    if hint in (int, float):
        try:
            return hint(str(value))  # through text, so that 1e-3 is a number and neither 2.5 nor true a count
        except ValueError:
            pass
    elif hint in (str, bool) and isinstance(value, hint):
        return value
    expected = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}
    raise TiengError(f"{name} must be {expected.get(hint, 'a section of settings')}, not '{value}'")


def _convert_section(kind: Any, values: dict[str, Any], prefix: str) -> Any:
    hints, converted = typing.get_type_hints(kind), {}
    for key, value in values.items():
        if key not in hints:
            inner = f".{next(iter(value))}" if value and isinstance(value, dict) else ""
            raise unknown_name("setting", f"{prefix}{key}{inner}", _names(Settings))
        converted[key] = _convert(hints[key], value, prefix + key)
    try:
        section = kind(**converted)
    except ValueError as error:
        raise TiengError(f"{prefix.rstrip('.')}: {error}") from None
    check_ranges(section, prefix)
    return section
