"""The 2020 submission: CTM runs in a gzipped TAR archive."""

import tarfile
import time
from collections.abc import Sequence
from gzip import GzipFile
from io import BytesIO
from pathlib import Path

from tieng.errors import TiengError
from tieng.formats.nist import NOT_IN_ID
from tieng.formats.outputs import check_output, open_output
from tieng.submission.validate import CONTRASTIVE, PRIMARY, Validation, check_file

MEMBER_NAME = "{role}.ctm"
SECONDS_APART = 60  # survives file systems that round time-stamps


def pack(
    primary: Path, contrastive: Sequence[Path], output: Path, member_name: str = MEMBER_NAME
) -> list[str]:
    """Write the archive and return its members' names. {role} is PRIMARY, CONTRASTIVE1, CONTRASTIVE2...

    The primary run also gets the latest time-stamp, so it wins under either of the rules.
    """
    before, after = split_member_name(member_name)
    paths = [primary, *contrastive]
    check_output(output, "archive of runs", paths)
    roles = [PRIMARY, *(f"{CONTRASTIVE}{number}" for number in range(1, len(paths)))]
    runs = {f"{before}{role}{after}.ctm": _valid_run(path) for role, path in zip(roles, paths, strict=True)}
    now = int(time.time())
    with (
        open_output(output) as file,
        GzipFile("", "wb", fileobj=file) as packed,  # or gzip would record the scratch file's name
        tarfile.open(fileobj=packed, mode="w") as archive,
    ):
        for age, (name, content) in enumerate(runs.items()):
            member = tarfile.TarInfo(name)
            member.size, member.mtime = len(content), now - age * SECONDS_APART
            archive.addfile(member, BytesIO(content))
    return list(runs)


def split_member_name(member_name: str) -> tuple[str, str]:
    """What stands before and after {role}, without the suffix."""
    before, role, after = member_name.removesuffix(".ctm").partition("{role}")
    if not role or NOT_IN_ID.search((before + after).replace(".", "")) or before.startswith("."):
        raise TiengError(
            f"member name '{member_name}' must be a plain file name such as team_t1_{{role}}.ctm"
        )
    if PRIMARY in (before + after).upper():
        raise TiengError(
            f"member name '{member_name}' would mark every run {PRIMARY}; {{role}} does the marking"
        )
    return before, after


def _valid_run(path: Path) -> bytes:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise TiengError(f"cannot read {path}: {error.strerror}") from error
    result = Validation()
    check_file(str(path), BytesIO(content), "ctm", None, result)
    if not result.ok:
        raise TiengError(
            "\n".join([f"{path} is not a valid CTM run, so nothing was packed", *result.problems])
        )
    return content
