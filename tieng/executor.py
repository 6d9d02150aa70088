"""Maps a function over shards of work: in this process, on local processes or on a Dask cluster."""

import hashlib
import json
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from tieng.atomic import atomic_file
from tieng.errors import TiengError

SHARDS_PER_WORKER = 4  # in flight: enough that one slow shard does not idle the rest
CONNECT_SECONDS = 10


class Executor:
    """Workers start at first use and serve every `map` until `close`, or the end of a `with` block."""

    def __init__(self, jobs: int = 1, scheduler: str | None = None) -> None:
        if jobs < 1:
            raise TiengError(f"the number of jobs must be at least 1, not {jobs}")
        self.jobs, self.scheduler = jobs, scheduler
        self._pool: Any = None
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._pool = None
        self._cleanup.close()

    def map[Shard, Result](
        self,
        function: Callable[[Shard], Result],
        shards: Iterable[Shard],
        *,
        description: str,
        total: int | None = None,
        keep: Path | None = None,
    ) -> Iterator[Result]:
        """The results of a module-level function, in the order of `shards`, which are drawn as needed.

        With `keep`, each result is saved in that folder as JSON, and comes back as JSON gives it. A later
        call does not redo a shard with the same `repr`, so that must tell all that its result depends on.
        """
        total = len(shards) if isinstance(shards, Sized) else total
        tasks = ((function, shard, keep and _result_file(keep, shard)) for shard in shards)
        alone = not self.scheduler and (self.jobs == 1 or total == 1)
        results = (_run(*task) for task in tasks) if alone else self._spread(tasks)
        yield from tqdm(results, description, total, unit="shard", leave=False, disable=None)

    def _spread(self, tasks: Iterable[tuple]) -> Iterator[Any]:
        pool = self._pool = self._pool or self._start()
        pending: deque[Future] = deque()
        failures = self._failures()
        try:
            for task in tasks:
                pending.append(
                    pool.submit(_run, *task, pure=False) if self.scheduler else pool.submit(_run, *task)
                )
                workers = sum(pool.nthreads().values()) if self.scheduler else self.jobs
                while len(pending) > SHARDS_PER_WORKER * max(workers, 2):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        except failures as error:
            self.close()
            raise TiengError(
                f"a worker was lost, perhaps for lack of memory ({error}); run the same command to continue"
            ) from None
        finally:
            for future in pending if self._pool else ():
                future.cancel()

    def _failures(self) -> tuple[type[BaseException], ...]:
        if not self.scheduler:
            return (BrokenExecutor,)
        from concurrent.futures import CancelledError

        from distributed import KilledWorker
        from distributed.comm import CommClosedError

        return KilledWorker, CommClosedError, CancelledError

    def _start(self) -> Any:
        if not self.scheduler:
            # A forked child would inherit locks held by the threads of PyTorch or ONNX Runtime.
            pool = ProcessPoolExecutor(self.jobs, multiprocessing.get_context("spawn"), _start_worker)
            self._cleanup.callback(pool.shutdown, cancel_futures=True)
            return pool
        try:
            from distributed import Client
        except ImportError:
            raise TiengError('a scheduler needs Dask: pip install "tieng[dask]"') from None
        try:
            client = Client(self.scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise TiengError(f"no Dask scheduler answers at {self.scheduler}: {error}") from None
        self._cleanup.callback(client.close)
        return client


def shard_digest(shard: object) -> str:
    return hashlib.sha256(repr(shard).encode()).hexdigest()[:20]


def _result_file(keep: Path, shard: object) -> Path:
    return keep.absolute() / f"{shard_digest(shard)}.json"


def _run(function: Callable[[Any], Any], shard: object, saved: Path | None) -> Any:
    if not (saved and saved.exists()):
        with threadpool_limits(1):
            result = function(shard)
        if not saved:
            return result
        with atomic_file(saved) as scratch:
            scratch.write_text(json.dumps(result), encoding="utf-8")
    return json.loads(saved.read_text(encoding="utf-8"))


def _start_worker() -> None:
    # These reach libraries that are loaded later; `_run` limits those that are loaded already.
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker at once, without a traceback
    threading.Thread(target=_follow_parent, daemon=True).start()


def _follow_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
