"""What every command shares: the parsing of flags, messages on standard error, and the exit status."""

import argparse
import logging
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tieng.errors import TiengError, unknown_name

INTERRUPTED = 128 + signal.SIGINT
MODEL_HELP = "a folder, a Hugging Face id, or a short name: starter, gipformer, vietasr, hynt-30m"


class Parser(argparse.ArgumentParser):
    """Suggests the nearest flag, and never takes an abbreviation for one."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if self._subparsers is None:
            for word in args[: args.index("--")] if "--" in args else args:
                flag = word.partition("=")[0]
                if flag.startswith("--") and flag not in self._option_string_actions:
                    self.exit(2, f"error: {unknown_name('flag', flag, self._option_string_actions)}\n")
        return super().parse_known_args(args, namespace)


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def input_file(text: str) -> Path:
    return Path("/dev/stdin" if text == "-" else text)


def check_readable(path: str | Path) -> None:
    """Libraries take a file that they may not read for a missing or a damaged one, so this is asked first."""
    nearest = next((place for place in (Path(path), *Path(path).parents) if os.path.exists(place)), None)  # noqa: PTH110
    needed = (os.R_OK if nearest == Path(path) else 0) | (os.X_OK if nearest and nearest.is_dir() else 0)
    if nearest and not os.access(nearest, needed):
        raise TiengError(f"cannot read {path}: Permission denied")


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        text = ("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()
        if bars := sys.modules.get("tqdm"):
            bars.tqdm.write(text, sys.stderr)
        else:
            print(text, file=sys.stderr)


def run_command(command: Callable[[], int | None]) -> int:
    logger, messages = logging.getLogger("tieng"), _Messages(logging.INFO)
    logger.setLevel(logging.DEBUG)
    logger.addHandler(messages)
    try:
        status = command() or 0
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (TiengError, OSError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.filename and error.strerror:
            message = f"{error.filename}: {error.strerror}"
        print(f"error: {message}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("stopped", file=sys.stderr)
        return INTERRUPTED
    finally:
        logger.removeHandler(messages)
