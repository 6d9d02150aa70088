"""Real signals, sent to real runs."""

import os
import shutil
import signal
import time

import pytest
import torch
from filelock import FileLock


@pytest.fixture
def untrained(experiment, tmp_path):
    return shutil.copytree(
        experiment, tmp_path / "exp", ignore=lambda at, _: ["train"] * (at == str(experiment))
    )


def saved(exp):
    return torch.load(exp / "train/checkpoint.pt", weights_only=True)


def step_reached(exp):
    try:
        progress = saved(exp)["progress"]
    except FileNotFoundError:
        return 0
    return progress["step"] if progress["share"] < 1 else 0


def interrupt(run_sh, exp, step, number, *flags):
    """SIGTERM goes to the whole process group, as Slurm sends it."""
    process = run_sh(exp, "--stop-stage", "train", *flags, wait=False)
    while step_reached(exp) < step:
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.05)
    (os.killpg if number == signal.SIGTERM else os.kill)(process.pid, number)
    output = process.communicate()[0]  # ends only when every worker has let go of the pipe
    assert saved(exp)["progress"]["share"] < 1 and "Traceback" not in output
    return process.returncode, output


def assert_same_weights(first, second):
    torch.testing.assert_close(saved(first)["model"], saved(second)["model"], rtol=0, atol=0)


def test_kills_and_sigterm_lead_to_the_same_weights(untrained, experiment, run_sh):
    steps = saved(experiment)["progress"]["step"]
    assert interrupt(run_sh, untrained, 1, signal.SIGKILL)[0] == -signal.SIGKILL
    assert saved(untrained)["progress"]["position"][0] == 0
    status, output = interrupt(run_sh, untrained, step_reached(untrained) + 1, signal.SIGTERM)
    assert status == 130 and "saved at step" in output
    interrupt(run_sh, untrained, max(steps // 2 + 2, step_reached(untrained) + 1), signal.SIGKILL)
    assert "resuming" in run_sh(untrained, "--stop-stage", "train")
    assert_same_weights(untrained, experiment)


def test_two_processes_resume_to_the_same_weights(untrained, run_sh, tmp_path):
    unbroken = shutil.copytree(untrained, tmp_path / "unbroken")
    flags = ("--gpus", "2", "--set", "train.epochs=3", "--set", "train.batch_seconds=10")
    run_sh(unbroken, "--stop-stage", "train", *flags)
    assert "on 2 x" in (unbroken / "log/train.log").read_text()
    assert "saved at step" in interrupt(run_sh, untrained, 2, signal.SIGTERM, *flags)[1]
    run_sh(untrained, "--stop-stage", "train")
    assert_same_weights(untrained, unbroken)


def test_a_killed_retrain_goes_on_and_its_old_export_is_not_served(exp, run_sh):
    flags = ("--retrain", "--set", "train.seed=1")
    interrupt(run_sh, exp, 2, signal.SIGKILL, *flags)
    assert "train/ is not finished" in run_sh(exp, "--stage", "decode", status=1)
    smaller = ("--set", "train.batch_seconds=7")  # as after running out of memory
    assert "resuming" in run_sh(exp, *flags, *smaller, "--stop-stage", "train")
    assert "export/ is out of date" in run_sh(exp, "--stage", "decode", status=1)
    assert "discarding" in run_sh(exp, *flags, "--set", "train.epochs=0.1", "--stop-stage", "train")


def test_two_runs_cannot_share_a_folder(untrained, run_sh):
    with FileLock(untrained / ".lock"):
        assert "another run" in run_sh(untrained, status=1)
