"""Started by torchrun: takes data-parallel steps, and saves what each rank ended up with."""

import sys
from copy import deepcopy

import torch
from helpers import TINY, method_named, tiny_data
from torch import distributed as dist

from audr.data.shards import World
from audr.training.apparatus import OBJECTIVES
from audr.training.batches import Batches
from audr.training.learner import Learner
from audr.training.settings import Settings


def start(name, objective, world):
    settings = Settings(**TINY, objective=objective, optimiser="sgd", precision="fp32")
    images = tiny_data().train.images
    learner = Learner(method_named(name, settings), settings, images[:2], world=world)
    learner.start_task(Batches(images, torch.arange(80), 16, steps=4))
    return learner


if __name__ == "__main__":
    dist.init_process_group("gloo")
    world, found = World(dist.get_rank(), dist.get_world_size()), {}
    for objective in OBJECTIVES:
        learner = start("finetune", objective, world)
        learner.step()
        found[objective] = [deepcopy(weight.grad) for weight in learner.model.parameters()]
    for name in ["audr+replay+cassle+si+ewc", "audr-der", "pnn+lump"]:
        learner = start(name, "simclr", world)
        actions = [learner.step().action for _ in range(2)]
        learner.end_task()
        learner.start_task(learner.batches)
        actions += [learner.step().action for _ in range(3)]
        found[name] = actions, [weight.detach() for weight in learner.parameters()], learner.kept()
    torch.save(found, f"{sys.argv[1]}/rank{world.rank}.pt")
    dist.destroy_process_group()
