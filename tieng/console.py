"""How a command reports: messages on standard error, errors without a traceback, and an exit status."""

import logging
import os
import signal
import sys
from collections.abc import Callable

from tieng.errors import TiengError

INTERRUPTED = 128 + signal.SIGINT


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
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("stopped", file=sys.stderr)
        return INTERRUPTED
    finally:
        logger.removeHandler(messages)
