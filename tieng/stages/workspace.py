"""`tieng init`: a folder with run.sh and its settings, which uses the environment that made it."""

import logging
import shutil
import sys
from pathlib import Path

from tieng.atomic import atomic_file
from tieng.errors import TiengError
from tieng.home import SHIPPED

FOLDERS = ("recipes", "conf", "lang", "local")
# local/setup.sh and local/env.sh read the path of Python here, and then make no .venv.
ENVIRONMENT_FILE = ".environment"

log = logging.getLogger(__name__)


def init_workspace(folder: Path) -> None:
    """Lay out run.sh and its folders. Files that are there are kept; only the tie to Python is renewed."""
    try:
        if (folder / "run.sh").exists() and not (folder / ENVIRONMENT_FILE).exists():
            raise TiengError(
                f"{folder} already has a run.sh that `tieng init` did not make; give another folder"
            )
        with atomic_file(folder / ENVIRONMENT_FILE) as scratch:
            scratch.write_text(sys.executable + "\n", encoding="utf-8")
        (folder / "exp").mkdir(exist_ok=True)
        for source in _recipe_files():
            _lay_out(source, folder / source.relative_to(SHIPPED))
    except OSError as error:
        raise TiengError(f"cannot write {error.filename}: {error.strerror}; give another folder") from error
    log.info("%s is ready; ./run.sh there runs the demo", folder)


def _recipe_files() -> list[Path]:
    paths = [SHIPPED / "run.sh", *(path for name in FOLDERS for path in sorted((SHIPPED / name).rglob("*")))]
    return [path for path in paths if path.is_file() and "__pycache__" not in path.parts]


def _lay_out(source: Path, target: Path) -> None:
    if target.exists() or target.is_symlink():
        if not target.is_file() or target.read_bytes() != source.read_bytes():
            log.info("kept %s, which differs from %s", target, source)
        return
    with atomic_file(target) as scratch:
        shutil.copyfile(source, scratch)
        if source.suffix == ".sh":
            mode = scratch.stat().st_mode
            scratch.chmod(mode | (mode & 0o444) >> 2)  # executable by whoever may read it
