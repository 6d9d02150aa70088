"""Where run.sh, recipes/, conf/, lang/ and local/ are, and the user's cache."""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
# A wheel carries the recipe inside the package; a checkout has it beside the package.
SHIPPED = PACKAGE / "recipe" if (PACKAGE / "recipe").is_dir() else PACKAGE.parent
# run.sh names its own folder, so that edits to a copy made by `tieng init` take effect.
HOME = Path(os.environ.get("TIENG_HOME", SHIPPED))


def cache_folder(name: str) -> Path:
    """For what can be made again, and is shared by a user's experiments."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tieng", name)
