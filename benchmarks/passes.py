"""A step of each method, against the forward and backward passes that its algorithm needs.

Run it as: python -m benchmarks.passes
"""

import argparse
import json
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from time import process_time

import torch

from audr.taskfree.curl import CURL
from benchmarks.ours import in_second_task
from benchmarks.work import Work, peak_megabytes

BATCH = 128
# In plain steps, each of which takes two views forward and back. A forward pass is a third of one.
PASSES = {
    "mas": 1,
    "cpg": 1,
    "reptile": 1,
    "meta-cl": 1,
    "curl": 1,  # one real and one dreamt image in place of two views
    "task-free": 2 * (BATCH + 8) / BATCH,
    "oml": 2,  # trajectory and query
    "bgd": 2 + 1 / 3,  # two draws, and BatchNorm's averages at the mean
    "mer": 3,
    "what-how": 4 + 1 / 3,  # as bgd, with an inner step in each draw
    "audr-plus": 1,  # its limit is set against a plain lump step
}


def measure(name: str, work: Work) -> dict[str, float]:
    "The two take turns on one thread, so that a drift in the machine's speed meets both."
    torch.set_num_threads(1)
    options = {"batch_size": BATCH, "plateau_mean": 0, "mas_importance": "batch"}
    ours = in_second_task(work, method=name, **options)
    if name == "curl":
        curl = ours.part(CURL)
        curl.unfamiliar = ours.batches[0] / 255
        curl._expand(ours)
        curl.founders = curl.founders[:0]  # the steps between expansions
    ours.step()
    megabytes = peak_megabytes("cpu")
    plain = in_second_task(work, method="lump" if name == "audr-plus" else "finetune", **options)

    def seconds(step: Callable[[], object], count: int) -> float:
        start = process_time()
        for _ in range(count):
            step()
        return (process_time() - start) / count

    count = 8 if work.backbone == "small" else 4 if name in ("reptile", "audr-plus") else 1
    rounds = 5 if work.backbone == "small" else 2
    ratio = median(seconds(ours.step, count) / seconds(plain.step, count) for _ in range(rounds))
    return {"needed": round(PASSES[name], 2), "taken": round(ratio, 2), "megabytes": megabytes}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backbone", choices=["small", "resnet18"], default="resnet18")
    parser.add_argument("--out", type=Path, help="write the figures to this JSON file")
    given, figures = parser.parse_args(), {}
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in PASSES:
            figures[name] = pool.submit(
                measure, name, Work(given.backbone, "cpu", "sample")
            ).result()
            print(name, figures[name], flush=True)
    if given.out:
        given.out.write_text(json.dumps(figures, indent=1) + "\n")


if __name__ == "__main__":
    main()
