"""Two real processes on loopback: one data-parallel run, and comparisons that are shared out."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import AUDR, TINY, command, flags, measures, tiny_scenario, weights
from parallel_step import start

import audr
from audr.data.shards import ALONE, World
from audr.training.apparatus import OBJECTIVES
from audr.training.fit import Training
from audr.training.settings import Settings

OPTIONS = TINY | {"per_class": 6, "threads": 1}


def torchrun(*words):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 2]
    address = ["--master-addr", "127.0.0.1", "--master-port", port]
    loopback = os.environ | {"GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1]}
    return command(*launcher, *address, *words, env=loopback, timeout=300)


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    done = torchrun(Path(__file__).with_name("parallel_step.py"), folder)
    assert done.returncode == 0, done.stderr
    return [torch.load(folder / f"rank{rank}.pt") for rank in (0, 1)]


@pytest.mark.slow
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_a_parallel_step_equals_one_process_over_the_same_two_shards(ranks, objective):
    learner = start("finetune", objective, ALONE)
    model, views = learner.model, learner.views(learner.batches[0], "views")
    shards = [(views[0][part], views[1][part]) for part in (slice(8), slice(8, 16))]
    outputs = [model(*shard) for shard in shards]  # each with its own BatchNorm statistics
    if objective in ("barlow", "simclr"):
        z1, z2 = (torch.cat([output.projections[view] for output in outputs]) for view in (0, 1))
        model.losses(z1, z2, views).mean().backward()
    else:
        torch.cat([output.losses for output in outputs]).mean().backward()
    for found in ranks:
        expected = [weight.grad for weight in model.parameters()]
        torch.testing.assert_close(found[objective], expected, atol=1e-3, rtol=1e-3)


@pytest.mark.slow
def test_ranks_agree_on_actions_weights_and_the_buffer(ranks):
    torch.testing.assert_close(ranks[0], ranks[1], atol=0, rtol=0)
    assert ranks[0]["audr-der"][0][-1] is not None


@pytest.mark.slow
def test_a_parallel_run_has_one_writer_and_resumes_exactly(tmp_path):
    words = [
        "-m",
        "audr",
        "train",
        "--method",
        "audr+ewc",
        *flags(**OPTIONS | {"progress": True}),
        "--out",
    ]
    whole = torchrun(*words, tmp_path / "whole")
    assert whole.returncode == 0 and whole.stdout.count("2 processes") == 1, whole.stderr
    torchrun(*words, tmp_path / "parts", "--max-minutes", 1e-6)
    assert (tmp_path / "parts" / "checkpoint.pt").exists() and not audr.Run(
        tmp_path / "parts"
    ).finished
    assert "resuming at step 1" in torchrun(*words, tmp_path / "parts").stdout
    assert weights(tmp_path / "parts") == weights(tmp_path / "whole")
    assert measures(audr.Run(tmp_path / "parts")) == measures(audr.Run(tmp_path / "whole"))
    with pytest.raises(audr.UserError, match="number of processes was 2"):
        audr.train(tmp_path / "parts", method="audr+ewc", **OPTIONS)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["jobs", "torchrun", "array"])
def test_processes_share_a_comparison(tmp_path, how):
    options = OPTIONS | {"per_class": 20, "epochs": 4}
    words = ["compare", "--out", str(tmp_path), "--methods", "finetune,lump", "--seeds", "0,1"]
    words += flags(**options | {"progress": True})
    if how == "array":
        jobs = [subprocess.Popen(AUDR + words, stdout=subprocess.PIPE, text=True) for _ in range(2)]
        said = "".join(job.communicate()[0] for job in jobs)
        assert [job.returncode for job in jobs] == [0, 0]
    else:
        done = (
            torchrun("-m", "audr", *words)
            if how == "torchrun"
            else command(*AUDR, *words, "--jobs", 2)
        )
        assert done.returncode == 0, done.stderr
        said = done.stdout
    started = [said.count(f"{m}, seed {s}, preset") for m in ("finetune", "lump") for s in (0, 1)]
    assert max(started) == 1  # none was trained twice
    assert how != "array" or min(started) == 1  # elsewhere, only the first process talks
    assert not audr.Comparison(tmp_path).flags()
    alone = audr.train(method="lump", seed=1, **options)
    assert weights(tmp_path / "lump" / "seed1") == weights(alone.folder)


def test_what_cannot_run_in_parallel_says_so_before_training():
    with pytest.raises(audr.UserError, match="can't run data-parallel"):
        Training(tiny_scenario(), audr.Method(), Settings(**TINY), world=World(0, 2))
    with pytest.raises(audr.UserError, match="--batch-size must be 6, 9"):
        Training(tiny_scenario(), audr.Method(), Settings(**TINY), world=World(0, 3))
