"""Our methods, set up as the command line does, in a second task so that every part is active."""

from collections.abc import Iterator

import torch

from audr.experiment.jobs import Job
from audr.training.batches import Batches
from audr.training.devices import keep_memory
from audr.training.history import History
from audr.training.learner import Learner
from benchmarks.work import Work


def in_second_task(work: Work, **changes: object) -> Learner:
    keep_memory()
    torch.backends.cudnn.benchmark = True  # as in any run
    settings, images = work.settings(**changes), work.images().to(work.device)
    method = Job(settings).make_method()[0]
    learner = Learner(method, settings, images[:2], steps=39_000)  # compiles as a paper run would
    rows = torch.arange(len(images))
    learner.start_task(Batches(images, rows, settings.batch_size, steps=1))
    learner.step()
    learner.end_task()
    learner.start_task(Batches(images, rows, settings.batch_size, steps=10_000, task=1))
    return learner


def steps(work: Work, **changes: object) -> Iterator[None]:
    learner = in_second_task(work, **changes)
    history = History(learner.settings.actions)
    while True:
        history.add(learner.step(), learner.task)
        yield


def network_steps(work: Work) -> Iterator[None]:
    """Forward, backward and optimiser on ready views: a lump step without anything else."""
    learner = in_second_task(work, method="lump")
    views = tuple(view.clone() for view in learner.step().views)
    while True:
        learner.optimiser.zero_grad()
        torch.compiler.cudagraph_mark_step_begin()
        learner._forward(*views).losses.mean().backward()
        learner.descend()
        yield
