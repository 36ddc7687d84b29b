"""The work that every contender does: SimSiam on batches of 256 real colour images of 32 px."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from resource import RUSAGE_SELF, getrusage
from statistics import median
from time import perf_counter

import torch
from torch import Tensor

from audr.data.datasets import load_data
from audr.experiment.presets import choose_settings
from audr.training.settings import Settings

BATCH = 256


@dataclass(frozen=True)
class Work:
    backbone: str
    device: str
    data: str

    def settings(self, **changes: object) -> Settings:
        """The `paper` preset for ResNet-18, and `small` with the same views for the small net."""
        preset = "paper" if self.backbone == "resnet18" else "small"
        fixed = {"preset": preset, "batch_size": BATCH, "crop": 0.2, "device": self.device}
        return choose_settings(**fixed | changes)

    def images(self) -> Tensor:
        return load_data(self.data, download=False).fitted((3, 32, 32)).train.images[:]

    def time(self, steps: Iterator[object]) -> dict[str, float]:
        """Seconds a step over windows of steps, after a warm-up that empties any prefetch queue."""
        warmup, size, count = (2, 1, 3) if self.backbone == "resnet18" else (10, 5, 7)
        if self.device != "cpu":
            warmup, size, count = 20, 10, 5

        def window(length: int) -> float:
            start = perf_counter()
            for _ in islice(steps, length):
                pass
            if self.device != "cpu":
                torch.accelerator.synchronize()
            return (perf_counter() - start) / length

        window(warmup)
        times = [window(size) for _ in range(count)]
        return {"seconds": median(times), "fastest": min(times), "slowest": max(times)}


def peak_megabytes(device: str) -> int:
    """The most memory used so far: on a GPU its own, otherwise this process's."""
    if device.startswith("cuda"):
        return round(torch.cuda.max_memory_reserved() / 1e6)
    return round(getrusage(RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)
