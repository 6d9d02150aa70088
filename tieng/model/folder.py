"""Model folders: ours, and the files of icefall and sherpa-onnx transducers."""

import hashlib
import json
import re
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from tieng.atomic import write_json
from tieng.errors import TiengError
from tieng.model.options import UNTUNED_BPE, Precision, SearchOptions
from tieng.text.syllable import ToneStyle
from tieng.text.units import BPE_FILE, TOKENS_FILE, Units

FORMAT = 2  # which adds `lm_shares` and `verbatim`
DESCRIPTION = "model.json"
ENCODER_INT8, ENCODER_FLOAT = "encoder.int8.onnx", "encoder.onnx"
DECODER, JOINER, WEIGHTS = "decoder.onnx", "joiner.onnx", "weights.safetensors"
LM, EMOTION = "lm.bin", "emotion"
LM_FILES = (LM, "lm-[0-9]*.bin")
NETWORK_FILES = (ENCODER_INT8, ENCODER_FLOAT, DECODER, JOINER)
CLASSIFIER_FILES = ("classifier.json", "scorers.npz", "trees.txt")
MODEL_FILES = (
    *(DESCRIPTION, TOKENS_FILE, BPE_FILE, WEIGHTS, *NETWORK_FILES, *LM_FILES),
    *(f"{EMOTION}/{name}" for name in CLASSIFIER_FILES),
)
# One of these stands in a checkpoint of Transformers that takes audio.
PROCESSOR_FILES = ("preprocessor_config.json", "processor_config.json")
# Publishers keep files at most this deep, as in data/lang_bpe_500/tokens.txt.
DEPTHS = ("", "*/", "*/*/")


@dataclass(frozen=True)
class Description:
    """model.json, which an outside model lacks."""

    tone_style: ToneStyle = "hoà"
    search: SearchOptions = SearchOptions()
    lm_shares: list[float] = field(default_factory=lambda: [1.0])  # of lm.bin, lm-1.bin and so on
    confidence: list[float] | None = None
    architecture: dict[str, Any] | None = None
    encoder_id: str | None = None
    # The encoder runs as it is stored, on pieces as they are. A classifier of format 1 learned from that.
    verbatim: bool = False
    built_from: dict[str, Any] = field(default_factory=dict)

    def save(self, folder: Path) -> None:
        write_json(folder / DESCRIPTION, {"format": FORMAT, **asdict(self)})


def read_description(folder: Path) -> Description:
    path = folder / DESCRIPTION
    if not path.exists():
        return Description(search=UNTUNED_BPE)
    try:
        values = json.loads(path.read_text(encoding="utf-8"))
        if (version := values.pop("format")) not in range(1, FORMAT + 1):
            raise TiengError(
                f"{path} has format {version}, and this tieng reads up to format {FORMAT}; upgrade tieng"
            )
        if version == 1 and (folder / EMOTION).is_dir():
            values["verbatim"] = True
        return replace(Description(**values), search=SearchOptions(**values["search"]))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise TiengError(f"{path} is damaged ({error!r}); copy the model folder again") from None


def family_of(folder: Path) -> Literal["transducer", "whisper", "ctc"]:
    if not any((folder / name).exists() for name in PROCESSOR_FILES):
        return "transducer"
    try:
        [kind] = json.loads((folder / "config.json").read_text(encoding="utf-8"))["architectures"]
    except (OSError, ValueError, KeyError, TypeError):
        raise TiengError(f"{folder / 'config.json'} is missing or names no architecture") from None
    if not re.fullmatch(r"WhisperForConditionalGeneration|\w+ForCTC", str(kind)):
        raise TiengError(f"{folder} holds a {kind}, which is neither Whisper nor a CTC recogniser")
    return "ctc" if kind.endswith("CTC") else "whisper"


def require_transducer(folder: Path, name: str, purpose: str) -> None:
    if family_of(folder) != "transducer":
        raise TiengError(
            f"{purpose} needs a Zipformer transducer, and {name} is of another family. "
            "It can serve in `tieng transcribe`, in `tieng label`, and as --teacher"
        )


def encoder_id(folder: Path) -> str:
    """What ties a classifier to the encoder that it was trained on."""
    return read_description(folder).encoder_id or file_digest(find_networks(folder, "int8")[0])


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def read_lms(folder: Path) -> dict[Path, float]:
    """The language models that the folder mixes, with their shares. It may have none."""
    return lm_files(folder, read_description(folder).lm_shares if (folder / LM).exists() else [])


def lm_files(folder: Path, shares: Iterable[float]) -> dict[Path, float]:
    return {folder / _lm_name(index): share for index, share in enumerate(shares)}


def copy_lms(lms: Mapping[Path, float], folder: Path) -> list[float]:
    """Returns the `lm_shares` of the folder's description."""
    for index, path in enumerate(lms):
        shutil.copyfile(path, folder / _lm_name(index))
    return list(lms.values())


def _lm_name(index: int) -> str:
    return f"lm-{index}.bin" if index else LM


def copy_networks(source: Path, target: Path) -> None:
    """The ONNX files, units and weights of our folder or a publisher's, under our names."""
    encoder, decoder, joiner = find_networks(source, "int8")
    exact = choose_network(_matches(source, "*encoder*.onnx"), int8=False) or encoder
    files = {ENCODER_INT8 if "int8" in path.name else ENCODER_FLOAT: path for path in (exact, encoder)}
    files |= {DECODER: decoder, JOINER: joiner, WEIGHTS: source / WEIGHTS}
    for name, path in files.items():
        if path.exists():
            shutil.copyfile(path, target / name)
    read_units(source).save(target)


def copy_classifier(source: Path, model: Path) -> None:
    (model / EMOTION).mkdir()
    for name in CLASSIFIER_FILES:
        shutil.copyfile(source / name, model / EMOTION / name)


def copy_model(source: Path, target: Path) -> None:
    """All but the description."""
    copy_networks(source, target)
    copy_lms(read_lms(source), target)
    if (source / EMOTION).is_dir():
        copy_classifier(source / EMOTION, target)


def has_networks(folder: Path) -> bool:
    return bool(_matches(folder, "*encoder*.onnx"))


def read_units(folder: Path) -> Units:
    # One publisher's token table is named config.json.
    table, bpe = _find(folder, TOKENS_FILE) or _find(folder, "config.json"), _find(folder, BPE_FILE)
    if not table and not bpe:
        raise TiengError(f"{folder} has neither {TOKENS_FILE} nor {BPE_FILE}, so it is not a model folder")
    return Units.read(table, bpe)


def find_networks(folder: Path, precision: Precision) -> tuple[Path, Path, Path]:
    """The encoder, decoder and joiner. Only the encoder is worth having in int8."""
    found = []
    for part in ("encoder", "decoder", "joiner"):
        path = choose_network(_matches(folder, f"*{part}*.onnx"), precision == "int8" and part == "encoder")
        if path is None:
            hint = f"; the model is {folder / 'model'}" if (folder / "model" / DESCRIPTION).exists() else ""
            raise TiengError(
                f"{folder} has no {part} ONNX file, so it is not a transducer to decode with{hint}"
            )
        found.append(path)
    if precision == "float" and "int8" in found[0].name:
        raise TiengError(f"{folder} has only an int8 encoder; use the int8 precision")
    return found[0], found[1], found[2]


def choose_network(paths: Iterable[Path], int8: bool) -> Path | None:
    """The latest of the files in the wanted precision, or else in the other."""
    usable = (path for path in paths if "fp16" not in path.name)
    return max(usable, key=lambda path: (("int8" in path.name) == int8, _age(path)), default=None)


def find_weights(folder: Path) -> Path:
    if (folder / WEIGHTS).exists():
        return folder / WEIGHTS
    if path := choose_checkpoint(_matches(folder, "*.pt")):
        return path
    raise TiengError(
        f"{folder} has no {WEIGHTS} and no icefall checkpoint (.pt); ONNX files cannot be trained"
    )


def choose_checkpoint(paths: Iterable[Path]) -> Path | None:
    """The publisher's averaged model if there is one, else the last epoch."""
    # icefall's lang folders hold graphs as .pt files, and its exp folders hold TorchScript.
    usable = (
        path for path in paths if not re.search(r"jit|^(L|Linv|L_disambig|LG|HLG|G.*gram)\.pt", path.name)
    )
    return max(
        usable,
        key=lambda path: (path.stem in ("pretrained", "model"), path.stem.startswith("epoch"), _age(path)),
        default=None,
    )


def _age(path: Path) -> tuple[list[int], str]:
    return [int(number) for number in re.findall(r"\d+", path.name.replace("int8", ""))], str(path)


def _matches(folder: Path, pattern: str) -> list[Path]:
    """The matching files nearest to the top of the folder."""
    # An experiment's export/ is not a whole model.
    depths = DEPTHS[:1] if (folder / "model" / DESCRIPTION).exists() else DEPTHS
    return next(filter(None, (sorted(folder.glob(depth + pattern)) for depth in depths)), [])


def _find(folder: Path, name: str) -> Path | None:
    found = _matches(folder, name)
    if len(found) > 1:
        raise TiengError(
            f"{folder} has several {name}: {', '.join(map(str, found))}; keep only the model's own"
        )
    return found[0] if found else None
