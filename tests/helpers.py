import io
import subprocess
import sys
import time
from dataclasses import replace

import torch
from PIL import Image

from audr.data.images import sample
from audr.data.scenarios import cap, class_incremental
from audr.experiment.jobs import Job
from audr.experiment.names import METHODS
from audr.training.batches import Batches
from audr.training.learner import Learner
from audr.training.settings import Settings, flag

TINY = {"epochs": 2, "batch_size": 16, "buffer_size": 24, "device": "cpu", "progress": False}
AUDR = [sys.executable, "-m", "audr"]
ON_DEVICE = [name for name in METHODS if name not in ("task-free", "curl")]  # these watch the loss
_SAMPLE = sample()


def tiny_data(per_class=4):
    data = cap(_SAMPLE, per_class)
    return replace(data, test=data.test.take(torch.arange(0, 2000, 25)))


COLOURED = tiny_data().fitted((3, 32, 32)).train.images


def tiny_scenario(tasks=3):
    return class_incremental(tiny_data(), tasks)


def method_named(name, settings):
    return Job(replace(settings, method=name)).make_method()[0]


def learner_in_second_task(name, images=None, **changes):
    """A learner with every part of its method active, about to take a step."""
    settings = Settings(**TINY | changes)
    images = _SAMPLE.train.images if images is None else images
    learner = Learner(method_named(name, settings), settings, images[:2])
    images, rows = images.to(learner.device), torch.arange(len(images))
    learner.start_task(Batches(images, rows, settings.batch_size, steps=2))
    learner.step(), learner.step()
    learner.end_task()
    learner.start_task(Batches(images, rows, settings.batch_size, steps=100, task=1))
    return learner


def through_a_file(snapshot):
    torch.save(snapshot, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


def assert_resumes_exactly(build, stops):
    """Gives the training that was never stopped."""
    whole, snapshots = build(), []
    for pause, _ in enumerate(whole.run()):
        if pause in stops:
            snapshots.append(through_a_file(whole.snapshot()))
    assert len(snapshots) == len(stops)
    for snapshot in snapshots:
        resumed = build()
        resumed.restore(snapshot)
        list(resumed.run())
        ours, theirs = (t.learner.model.state_dict() for t in (resumed, whole))
        torch.testing.assert_close(ours, theirs, rtol=0, atol=0)
        assert resumed.history.rows == whole.history.rows
        assert resumed.results() | {"train_seconds": 0} == whole.results() | {"train_seconds": 0}
    return whole


def write_images(folder, images):
    folder.mkdir(parents=True, exist_ok=True)
    for number, image in enumerate(images):
        Image.fromarray(image.permute(1, 2, 0).squeeze().numpy()).save(folder / f"{number}.png")


def flags(**settings):
    words = []
    for name, value in settings.items():
        if isinstance(value, bool):
            words.append(flag(name if value else f"no_{name}"))
        else:
            words += [flag(name), str(value)]
    return words


def command(*words, **options):
    """Run a command to its end, and give back its output and exit code."""
    return subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)


def weights(folder):
    return (folder / "encoder.safetensors").read_bytes()


def measures(run):
    """A run's results, without what may differ between two equal runs."""
    return {k: v for k, v in run.results.items() if k not in ("train_seconds", "config")}
