"""From a model's folder, short name or Hugging Face id to a folder on disk."""

import logging
import re
from pathlib import Path
from typing import Literal

from tieng.errors import TiengError, unknown_name
from tieng.home import PACKAGE
from tieng.model.folder import DESCRIPTION, PROCESSOR_FILES, choose_checkpoint, choose_network

log = logging.getLogger(__name__)

STARTER = PACKAGE / "starter"
DEFAULT_MODEL = "gipformer"
# Short name: Hugging Face id, licence.
PUBLIC_MODELS = {
    "gipformer": ("g-group-ai-lab/gipformer-68M-rnnt", "MIT"),
    "vietasr": ("zzasdf/viet_iter3_pseudo_label", "Apache-2.0"),
    "hynt-30m": ("hynt/Zipformer-30M-RNNT-6000h", "CC BY-NC-ND 4.0 (no commercial use, no derived models)"),
}
type Use = Literal["int8", "float", "train"]


def locate_model(model: str | Path, use: Use) -> Path:
    """Fetches only the files that `use` needs, and only once."""
    name = str(model)
    if name == "starter":
        return STARTER
    if Path(name).is_dir():
        return Path(name)
    if Path(name).exists():
        raise TiengError(f"{name} is a file; name the folder that holds the model and its tokens")
    if name in PUBLIC_MODELS:
        return _download(*PUBLIC_MODELS[name], use)
    if "/" not in name:
        raise unknown_name("model", name, ["starter", *PUBLIC_MODELS])
    if isinstance(model, Path) or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", name) or Path(name).parent.is_dir():
        raise TiengError(f"there is no model folder {name}")
    return _download(name, "see its page on huggingface.co", use)


def _download(repository: str, licence: str, use: Use) -> Path:
    import huggingface_hub as hub

    # Written after a complete download, so that later runs need no network and resume a broken one.
    marker = hub.cached_assets_path("tieng", repository) / use
    if marker.exists() and (folder := Path(marker.read_text(encoding="utf-8"))).is_dir():
        return folder
    log.info("downloading %s; its licence: %s", repository, licence)
    try:
        files = [Path(name) for name in hub.list_repo_files(repository)]
        folder = Path(hub.snapshot_download(repository, allow_patterns=[*map(str, _needed(files, use))]))
    except Exception as error:  # noqa: BLE001 (the hub's HTTP client differs between its versions)
        if isinstance(error, hub.errors.GatedRepoError):
            raise TiengError(
                f"{repository} is gated. Accept its terms on https://huggingface.co/{repository}, "
                "log in with `hf auth login`, and run this again"
            ) from None
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        flag = "--init" if use == "train" else "--model"
        raise TiengError(
            f"cannot fetch {repository} from Hugging Face ({reason}). "
            f"Give a folder that holds it, or use `{flag} starter`, which needs no download"
        ) from None
    marker.write_text(str(folder), encoding="utf-8")
    return folder


def _needed(files: list[Path], use: Use) -> list[Path]:
    if Path(DESCRIPTION) in files:
        return files
    if any(Path(name) in files for name in PROCESSOR_FILES):
        top = [file for file in files if not file.parent.name]
        weights = [file for file in top if re.fullmatch(r"model(-.*)?\.safetensors", file.name)]
        weights = weights or [file for file in top if file.match("pytorch_model*.bin")]
        return [file for file in top if file.suffix in (".json", ".txt")] + weights * (use != "train")
    if use == "train":
        chosen = [choose_checkpoint(file for file in files if file.suffix == ".pt")]
    else:
        chosen = [
            choose_network(
                (file for file in files if file.match(f"*{part}*.onnx")), use == "int8" and part == "encoder"
            )
            for part in ("encoder", "decoder", "joiner")
        ]
    tables = [file for file in files if file.name in ("tokens.txt", "bpe.model", "config.json")]
    return [*filter(None, chosen), *tables]
