"""On a CUDA device, every method does what it does on a CPU, compiled or not."""

import pytest
import torch
from helpers import COLOURED, ON_DEVICE, TINY, learner_in_second_task, tiny_data

import audr
from audr.data.augment import Augment
from audr.data.randomness import send, stream
from audr.experiment.names import METHODS
from audr.training.history import History

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("name", ON_DEVICE)
def test_no_step_waits_for_the_gpu(name):
    learner, history = learner_in_second_task(name, COLOURED, device="cuda"), History(10)
    learner.step()
    torch.cuda.set_sync_debug_mode("error")
    try:
        for _ in range(8):
            history.add(learner.step(), 1)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    history.close_window(8, 1)
    assert history.rows[0]["loss"] > 0


def test_a_seed_gives_the_same_views_on_both_devices():
    augment, cuda = Augment(rotation=10, blur=0.5), torch.device("cuda")
    here, there = (augment(x, stream(0, 0, "views"))[0] for x in (COLOURED, send(COLOURED, cuda)))
    torch.testing.assert_close(here, there.cpu(), atol=1e-2, rtol=0)


def test_a_run_moves_between_devices(tmp_path):
    options = TINY | {"data": tiny_data(), "method": "audr+si"}
    for device in ("cuda", "cpu"):
        assert not audr.train(
            tmp_path, **options | {"device": device, "max_minutes": 1e-6}
        ).finished
    assert audr.train(tmp_path, **options | {"device": "cuda"}).environment["device"] == "cuda"


def losses(method, **options):
    """Each step's loss in a whole run of three tasks."""
    fixed = {"data": tiny_data(), "tasks": 3, "precision": "fp32", "optimiser": "sgd"}
    run = audr.train(**TINY | fixed | options, method=method)
    assert run.finished
    return [row["loss"] for row in run.metrics]


@pytest.mark.parametrize("mode", ["off", "on"], ids=["eager", "graphs"])
@pytest.mark.parametrize("name", METHODS)
def test_a_whole_run_follows_the_same_run_on_a_cpu(name, mode):
    assert losses(name, device="cuda", compile=mode) == pytest.approx(losses(name), rel=0.05)


def test_an_encoder_gives_the_same_features_on_both_devices(tmp_path):
    run = audr.train(tmp_path, **TINY | {"data": tiny_data(), "device": "cuda", "probe": True})
    images = tiny_data().test.images
    here, there = (audr.embed(run, images, device=name).embeddings for name in ("cpu", "cuda"))
    assert there == pytest.approx(here, abs=1e-2, rel=1e-2)
