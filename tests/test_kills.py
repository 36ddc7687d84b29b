"""Signals and SIGKILL, sent to real processes."""

import multiprocessing
import os
import random
import shutil
import signal
import subprocess
import time

import pytest
import torch
from helpers import AUDR, TINY, command, flags, measures, wait_for, weights

import audr
from audr.experiment.storage import read_checkpoint

pytestmark = pytest.mark.slow
OPTIONS = TINY | {"method": "audr", "per_class": 20, "epochs": 4, "threads": 1}


@pytest.fixture(scope="module")
def undisturbed():
    return audr.train(**OPTIONS)


@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT", "SIGTERM", "SIGUSR1"])
def test_a_signalled_run_ends_like_one_left_alone(tmp_path, undisturbed, name):
    words = [*AUDR, "train", "--out", str(tmp_path), *flags(**OPTIONS)]
    process = subprocess.Popen(
        [*words, "--save-minutes", "0.002"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_for((tmp_path / "checkpoint.pt").exists)
    process.send_signal(getattr(signal, name))
    said = process.communicate()[1]
    assert process.returncode == (-9 if name == "SIGKILL" else 75) and "Traceback" not in said
    assert not audr.Run(tmp_path).finished and command(*words).returncode == 0
    assert weights(tmp_path) == weights(undisturbed.folder)
    assert measures(audr.Run(tmp_path)) == measures(undisturbed)


def _train_and_update(folder, photos, ready):
    """Saves after every step, and lingers at every rename, so that kills land in both."""
    for name in ("replace", "rename"):
        real = getattr(os, name)
        setattr(os, name, lambda *paths, real=real: (time.sleep(0.004), real(*paths)))
    torch.set_num_threads(1)
    ready.set()
    audr.train(folder, data=photos / "digits", method="lump", save_minutes=0, **TINY)
    audr.update(folder, photos / "clothes", device="cpu", progress=False, save_minutes=0)


def test_50_random_kills_during_saves_and_updates(tmp_path, photos):
    context = multiprocessing.get_context("forkserver")  # imports once, for all the victims
    context.set_forkserver_preload(["audr.experiment.update", "torch._dynamo", "hypothesis"])

    def attempt(folder, seconds):
        ready = context.Event()
        process = context.Process(target=_train_and_update, args=(folder, photos, ready))
        process.start()
        assert ready.wait(120)
        start = time.monotonic()
        process.join(seconds)
        process.kill()
        process.join()
        assert process.exitcode in (0, -9)
        return process.exitcode == -9, time.monotonic() - start

    _, duration = attempt(whole := tmp_path / "whole", None)
    good = {weights(whole), weights(whole / "undo" / "0")}
    rng, folder, kills, in_updates = random.Random(0), tmp_path / "run", 0, 0
    while kills < 50:
        killed, _ = attempt(folder, rng.uniform(0.05, 0.5) * duration * (1 + kills % 2))
        kills += killed
        in_updates += (folder / "updating").exists()
        for checkpoint in folder.glob("**/checkpoint.pt"):
            assert read_checkpoint(checkpoint)["format"] == 1
        if (folder / "config.json").exists() and (run := audr.Run(folder)).finished:
            assert weights(folder) in good and (weights(folder) == weights(whole)) == bool(
                run.updates
            )
            if run.updates:
                assert measures(run) == measures(audr.Run(whole))
                assert weights(audr.undo(folder).folder) == weights(whole / "undo" / "0")
                shutil.rmtree(folder)
    assert in_updates
