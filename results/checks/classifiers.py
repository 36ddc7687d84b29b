"""Methods that were published for classifiers, each on the protocol of its paper."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from checking import LABELLED, SGD, Measures, Rows, main, mnist, tuned
from torch import Tensor, nn

from audr.data.distortions import permuted, rotated
from audr.data.randomness import seeded, stream
from audr.data.scenarios import Scenario, cap, class_incremental
from audr.meta.mer import MER
from audr.meta.meta_cl import MetaCL, shuffled
from audr.methods.buffer import Memory
from audr.methods.cpg import CPG
from audr.methods.mas import MAS
from audr.taskfree.bgd import Bayesian
from audr.taskfree.detectors import named_detector
from audr.taskfree.hard_buffer import TaskFree
from audr.taskfree.spheres import on_spheres
from audr.training.fit import fit
from audr.training.learner import Learner
from audr.training.method import Finetune, Method, Step


class Standardise(nn.Module):
    def forward(self, images: Tensor) -> Tensor:
        return (images - 0.1) / 0.2752


def classify(
    scenario: Scenario, method: Method, seed: int, sizes: list[int], **settings: Any
) -> dict[str, Any]:
    "Train linear layers of these `sizes`. With 1,024 inputs, digits are padded and standardised."
    layers = [nn.ZeroPad2d(2), Standardise()] if sizes[0] == 1024 else []
    layers.append(nn.Flatten())
    with seeded(stream(seed, 0, "check weights")):
        for inputs, outputs in zip(sizes, sizes[1:]):
            layers += [nn.Linear(inputs, outputs), nn.ReLU()]
    options = LABELLED | settings
    return fit(scenario, method, nn.Sequential(*layers), seed=seed, **options).results()


def on_split_mnist(method: Method, seed: int, validation: bool, **settings: Any) -> Measures:
    "The protocol of Hsu and others, with a head for each task."
    usual = {"heads": "task", "epochs": 4, "learning_rate": 1e-3}
    usual |= {"mas_importance": "batch", "mas_weight": 1}
    scenario = class_incremental(mnist(validation))
    found = classify(scenario, method, seed, [1024, 400, 400], **usual | settings)
    return {key: found[key] for key in ("accuracy", "forgetting")}


def split_mnist() -> Rows:
    return (
        tuned("Adam alone", partial(on_split_mnist, Finetune()))
        | tuned(
            "SGD alone",
            partial(on_split_mnist, Finetune(), **SGD),
            learning_rate=(0.003, 0.01, 0.1),
        )
        | tuned("MAS", partial(on_split_mnist, MAS()))
        | tuned("CPG", partial(on_split_mnist, CPG()))
    )


class FromHe(Method):
    "Start from He's weights. Those of torch are no larger than BGD's noise."

    def setup(self, learner: Learner) -> None:
        for layer in learner.model.modules():
            if isinstance(layer, nn.Linear):
                nn.init.kaiming_normal_(layer.weight)
        super().setup(learner)


class BayesianFromHe(FromHe, Bayesian):
    pass


def bgd() -> Rows:
    "The same protocol, with SGD again from the start that BGD needs."

    def run(seed: int, validation: bool, start: str, **settings: Any) -> Measures:
        method = BayesianFromHe() if start == "He" else Bayesian()
        return on_split_mnist(method, seed, validation, bgd_samples=4, bgd_rate=1, **settings)

    sgd = partial(on_split_mnist, FromHe(), **SGD)
    rows = tuned("SGD alone, start=He", sgd, learning_rate=(0.003, 0.01, 0.1))
    return rows | tuned("BGD", run, start=("torch", "He"), bgd_std=(0.01, 0.02))


def detector_gain() -> Rows:
    "The same tasks as one stream."
    run, rows = partial(on_split_mnist, stream="abrupt"), Rows()
    rows |= tuned("Adam alone", partial(run, Finetune()))
    rows |= tuned("MAS, true boundaries", partial(run, MAS(), boundaries="given"))
    for name in ("bocpd", "gp"):
        rows |= tuned(f"MAS, {name}", partial(run, MAS(), detector=named_detector(name)))
    return rows


def spheres() -> Rows:
    def run(method: Method, seed: int, validation: bool, **settings: Any) -> Measures:
        first, second = on_spheres(method, seed, **settings).results()["accuracy_matrix"][-1]
        return {"accuracy": (first + second) / 2, "first task": first, "second task": second}

    class Repeated(Method):
        "Online SGD with as many steps on each batch as Task-Free takes."

        def update(self, learner: Learner, step: Step, loss_on: Any) -> None:
            for _ in range(learner.settings.repeats):
                learner.optimiser.zero_grad()
                super().update(learner, step, loss_on)

    seeds = range(1, 6)  # seed 0 draws other points, which serve as validation data
    return (
        tuned("online SGD", partial(run, Repeated()), seeds, learning_rate=(0.1, 0.3, 0.5))
        | tuned("hard buffer alone", partial(run, TaskFree(), mas_weight=0), seeds)
        | tuned("Task-Free", partial(run, TaskFree()), seeds, mas_weight=(0.2, 0.5, 1))
    )


class Joined(Method):
    "Plain replay: one step on the new image together with as many old ones as MER recalls."

    needs = (Memory,)

    def batch(self, learner: Learner, step: Step) -> None:
        if filled := len((memory := learner.part(Memory)).tasks):
            slots = memory.draw(step.random("old"), learner.settings.mer_recalls, np.arange(filled))
            images, targets = map(torch.cat, zip(step.views, memory.recall(learner, slots, "old")))
            step.views = images, targets


def mer() -> Rows:
    "Twenty rotations of 1,000 images, seen once and singly, with 200 remembered."

    def run(method: Method, seed: int, validation: bool, **settings: Any) -> Measures:
        data = cap(mnist(validation), 100)
        data = replace(data, test=data.test.take(torch.arange(0, len(data.test), 5)))
        usual = {"stream": "abrupt", "epochs": 1, "batch_size": 1, "buffer_size": 200} | SGD
        scenario = rotated(data, 20, seed)
        found = classify(scenario, method, seed, [784, 100, 100], **usual | settings)
        return {"accuracy": found["accuracy"], "seconds": found["train_seconds"]}

    lists = {"mer_recalls": 10, "mer_rate": 0.1, "reptile_rate": 0.03}
    return (
        tuned("online SGD", partial(run, Finetune()), learning_rate=(3e-4, 1e-3, 3e-3))
        | tuned("plain replay", partial(run, Joined(), **lists), learning_rate=(0.01, 0.03, 0.1))
        | tuned("MER", partial(run, MER(), **lists))
    )


def meta_cl() -> Rows:
    "Two permutations, of which the learnt optimiser has practised on neither as a second task."

    def run(seed: int, validation: bool, **settings: Any) -> Measures:
        scenario, usual = permuted(mnist(validation), 2, seed), {"epochs": 1, "learning_rate": 3e-3}
        found = classify(scenario, MetaCL(shuffled), seed, [784, 100], **usual | settings)
        first, second = found["accuracy_matrix"][-1]
        return {"accuracy": found["accuracy"], "first task": first, "second task": second}

    sgd, learnt = (partial(run, meta_cl_steps=steps) for steps in (0, 400))
    return tuned("SGD", sgd, meta_cl_rate=(0.01, 0.03, 0.1, 0.3)) | tuned(
        "Meta-CL", learnt, meta_cl_rate=(0.1, 0.3)
    )


if __name__ == "__main__":
    main(split_mnist, bgd, detector_gain, spheres, mer, meta_cl)
