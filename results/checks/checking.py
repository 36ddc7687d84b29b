"""What the checks share: their data, the tuning rule and the command line."""

import argparse
import json
from collections.abc import Callable, Iterable
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import torch

from audr.data.datasets import load_data
from audr.data.images import ImageData
from audr.data.scenarios import hold_out
from audr.errors import UserError

SEEDS = (1, 2, 3)  # tuning uses 0, 10, 20 and so on
LABELLED = {"objective": "supervised", "augment": False, "precision": "fp32", "weight_decay": 0}
SGD = {"optimiser": "sgd", "momentum": 0}
Measures = dict[str, float]
Rows = dict[str, list[Measures]]  # for each variant, the measures of each seed


@cache
def mnist(validation: bool = False) -> ImageData:
    data = load_data("mnist", ".", download=False)
    return hold_out(data, 0.1) if validation else data


def tuned(
    name: str,
    run: Callable[..., Measures],
    seeds: Iterable[int] = SEEDS,
    trials: int = 1,
    **grid: Iterable[Any],
) -> Rows:
    """`run(seed, validation, **setting)` on test data, at the `grid`'s best point on validation.

    The first measure decides, over so many `trials`: lower is better if it is called `error`.
    """

    def merit(setting: dict[str, Any], seed: int) -> float:
        try:
            key, value = next(iter(run(seed, True, **setting).items()))
        except UserError:  # it diverged
            return -torch.inf
        print(name, setting, value, flush=True)
        return (-value if key == "error" else value) if value == value else -torch.inf

    choices = [dict(zip(grid, values)) for values in product(*grid.values())]
    best = max(choices, key=lambda c: sum(merit(c, 10 * n) for n in range(trials))) if grid else {}
    label = ", ".join([name, *(f"{key}={value}" for key, value in best.items())])
    return {label: [run(seed, False, **best) for seed in seeds]}


def main(*checks: Callable[[], Rows]) -> None:
    "Run the named checks on one thread, and write NAME.json beside this file."
    by_name = {check.__name__.replace("_", "-"): check for check in checks}
    parser = argparse.ArgumentParser(description="The data sets are in the working directory.")
    parser.add_argument("names", nargs="+", choices=list(by_name))
    torch.set_num_threads(1)
    for name in parser.parse_args().names:
        rows = json.loads(json.dumps(by_name[name]()), parse_float=lambda x: round(float(x), 4))
        lines = ",\n".join(f" {json.dumps(key)}: {json.dumps(row)}" for key, row in rows.items())
        Path(__file__).with_name(f"{name}.json").write_text(f"{{\n{lines}\n}}\n")
