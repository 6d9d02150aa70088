import os
import signal
import socket
import subprocess
import sys
import time

import psutil
import pytest

from tieng import executor as module
from tieng.errors import TiengError
from tieng.executor import Executor
from tieng.home import PACKAGE

# Workers import the function that they run, so it cannot live in a test module.
WORK = """
import os, signal, time
from pathlib import Path
from tieng.errors import TiengError

def square(shard):
    number, marker = shard
    if number == 5 and marker and not Path(marker).exists():
        Path(marker).write_text(str(os.getpid()))
        os.kill(os.getpid(), signal.SIGKILL)
    if number < 0:
        raise TiengError("a bad shard")
    return [number * number, os.getpid()]

def wait(_):
    print(os.getpid(), flush=True)
    time.sleep(600)
"""
SQUARES = [number * number for number in range(20)]


@pytest.fixture
def run(tmp_path, monkeypatch):
    (tmp_path / "shard_work.py").write_text(WORK)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), str(PACKAGE.parent)]))
    from shard_work import square

    def run(executor, numbers=range(20), marker=None, keep=None):
        with executor:
            return list(executor.map(square, ((n, marker) for n in numbers), description="test", keep=keep))

    return run


def wait_for(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.1)
    pytest.fail("gave up waiting")


@pytest.mark.parametrize("jobs", [1, 2])
def test_results_come_in_order_and_errors_come_through(run, jobs):
    results = run(Executor(jobs))
    assert [value for value, _ in results] == SQUARES
    assert (results[0][1] == os.getpid()) == (jobs == 1)
    with pytest.raises(TiengError, match="a bad shard"):
        run(Executor(jobs), [1, -1])


def test_finished_shards_survive_a_killed_worker(run, tmp_path):
    with pytest.raises(TiengError, match="worker was lost"):
        run(Executor(2), marker=tmp_path / "killed", keep=tmp_path / "kept")
    results = run(Executor(), marker=tmp_path / "killed", keep=tmp_path / "kept")
    assert [value for value, _ in results] == SQUARES
    assert 4 <= sum(pid != os.getpid() for _, pid in results) < 20


def test_workers_die_with_their_parent(run):
    code = (
        "from shard_work import wait; from tieng.executor import Executor;"
        "list(Executor(2).map(wait, [1, 2], description='test'))"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as parent:
        workers = [psutil.Process(int(parent.stdout.readline())) for _ in range(2)]
        parent.send_signal(signal.SIGKILL)

    def ended(worker):
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(lambda: all(map(ended, workers)))


def test_a_cluster_that_loses_a_worker_gives_the_same_results(run, tmp_path):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=0,
        host="127.0.0.1",
        protocol="tcp",
        dashboard_address="127.0.0.1:0",
        local_directory=tmp_path,
    ) as cluster:
        options = f"{cluster.scheduler_address} --host 127.0.0.1 --nthreads 1 --no-nanny --no-dashboard"
        command = [sys.executable, "-m", "distributed.cli.dask_worker", *options.split()]
        workers = [subprocess.Popen([*command, "--local-directory", tmp_path]) for _ in range(2)]
        try:
            wait_for(lambda: len(cluster.scheduler.workers) == 2)
            results = run(Executor(scheduler=cluster.scheduler_address), marker=tmp_path / "killed")
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert [value for value, _ in results] == SQUARES
    assert {results[5][1], int((tmp_path / "killed").read_text())} == {worker.pid for worker in workers}


def test_a_scheduler_that_does_not_answer_is_named(run, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(module, "CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(TiengError, match="no Dask scheduler answers"):
            run(Executor(scheduler=f"tcp://127.0.0.1:{closed.getsockname()[1]}"))
