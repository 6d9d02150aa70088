import threading
from functools import partial

import pytest

from tieng.recognize.work_queue import WorkQueue


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_each_task_runs_once_on_no_more_threads_than_asked(threads):
    ran = []

    def task(number):
        ran.append((number, threading.get_ident()))
        return 1 / number

    with WorkQueue(threads) as queue:
        futures = [queue.submit(partial(task, number)) for number in range(200)]
        queue.help_with(futures)
        assert [future.result() for future in futures[1:]] == [1 / number for number in range(1, 200)]
        assert isinstance(futures[0].exception(), ZeroDivisionError)
    numbers, workers = zip(*ran, strict=True)
    assert sorted(numbers) == list(range(200))
    assert len(set(workers)) <= threads
