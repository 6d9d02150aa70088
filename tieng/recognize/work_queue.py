"""Threads that work through tasks in order, with the caller as one of them.

A caller that only waited would need a thread more than there are cores, and whenever that left the
holder of the GIL without a core, all of them would stand still.
"""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any


class WorkQueue:
    def __init__(self, threads: int) -> None:
        self._pool = ThreadPoolExecutor(threads - 1) if threads > 1 else None
        self._waiting: deque[tuple[Callable[[], Any], Future[Any]]] = deque()

    def __enter__(self) -> "WorkQueue":
        return self

    def __exit__(self, *_: object) -> None:
        self._waiting.clear()
        if self._pool:
            self._pool.shutdown()

    def submit[T](self, task: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        self._waiting.append((task, future))
        if self._pool:
            self._pool.submit(self._run_next)
        return future

    def help_with(self, futures: Sequence[Future[Any]]) -> None:
        """Run tasks here until these are done, or none is left to start."""
        for future in futures:
            while not future.done() and self._run_next():
                pass

    def _run_next(self) -> bool:
        try:
            task, future = self._waiting.popleft()
        except IndexError:
            return False
        try:
            future.set_result(task())
        except Exception as error:  # noqa: BLE001 (raised again where the result is read)
            future.set_exception(error)
        return True
