"""Training on several processes, through torchrun."""

import ctypes
import os
import signal
import sys
from collections.abc import Sequence

from torch.distributed import run as torchrun
from torch.distributed.elastic.multiprocessing.api import SignalException
from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

from tieng.cores import CORES
from tieng.errors import TiengError

PR_SET_PDEATHSIG = 1


def launch(module: str, arguments: Sequence[str], processes: int) -> None:
    """Run `python -m module` once per process. torchrun's PET_* variables describe any other machines."""
    alone = [] if "PET_NNODES" in os.environ else ["--standalone", "--local-addr=127.0.0.1"]
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, CORES // processes)))
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    try:
        torchrun.run(torchrun.parse_args([*alone, f"--nproc-per-node={processes}", "-m", module, *arguments]))
    except SignalException:
        raise KeyboardInterrupt from None
    except ChildFailedError:
        raise TiengError(
            "a training process failed, as told above; the same command resumes the run"
        ) from None
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def follow_launcher() -> None:
    """Die with the launcher, so that a killed run leaves nothing writing to its folder."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
