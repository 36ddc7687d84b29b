"""The machine's matrix-product rate, a step's arithmetic, and kNN beside its bare operations."""

from collections.abc import Callable
from time import perf_counter

import torch
from torch.utils.flop_counter import FlopCounterMode

from audr.evaluation.knn import knn_accuracy
from audr.training.devices import environment, keep_memory, pick_precision
from benchmarks.plain import PlainSimSiam
from benchmarks.work import BATCH, Work, peak_megabytes


def _seconds(work: Work, function: Callable[[], object], repeats: int) -> list[float]:
    times = []
    for _ in range(repeats):
        start = perf_counter()
        function()
        if work.device != "cpu":
            torch.accelerator.synchronize()
        times.append(perf_counter() - start)
    return sorted(times)


def machine(work: Work) -> dict[str, object]:
    """The best rate of a large square product, at the precision that runs use here."""
    keep_memory()
    device = torch.device(work.device)
    precision, size = pick_precision("auto", device), 4096 if device.type == "cpu" else 8192
    matrix = torch.randn(size, size, device=device)
    matrix = matrix.bfloat16() if precision == "bf16" else matrix
    rate = 2 * size**3 / _seconds(work, lambda: matrix @ matrix, 6)[0]
    return {**environment(device), "precision": precision, "flops_per_second": rate}


def step_flops(work: Work) -> int:
    """The operations in the convolutions and products of one forward and backward pass."""
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        PlainSimSiam(work.settings())(*torch.empty(2, BATCH, 3, 32, 32)).backward()
    return counter.get_total_flops()


def knn(work: Work, bare: bool) -> dict[str, float]:
    """10,000 queries in a bank of 50,000, with 512 features and k = 200."""
    keep_memory()
    queries, bank = torch.randn(60_000, 512, device=work.device).split([10_000, 50_000])
    answers, labels = torch.randint(10, (60_000,)).split([10_000, 50_000])
    before = peak_megabytes(work.device)
    if bare:
        times = _seconds(work, lambda: (queries @ bank.T).topk(200), 3)
    else:
        times = _seconds(work, lambda: knn_accuracy(queries, answers, bank, labels, 200), 3)
    return {"seconds": times[1], "extra_megabytes": peak_megabytes(work.device) - before}
