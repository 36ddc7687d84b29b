"""Time one contender in this process and print the figures as JSON. The benchmark starts these."""

import json
import sys
from collections.abc import Iterator

from benchmarks.work import Work, peak_megabytes


def _steps(name: str, work: Work) -> Iterator[object]:
    # Each contender imports only its own code, so that no other's memory is counted.
    if name == "plain":
        from benchmarks import plain

        return plain.steps(work)
    if name.startswith("lightly"):
        from benchmarks import with_lightly

        return with_lightly.steps(work, bf16=name.endswith("bf16"))
    from benchmarks import ours

    if name == "network":
        return ours.network_steps(work)
    method, *changes = name.split(",")
    return ours.steps(work, method=method, **dict(change.split("=") for change in changes))


def measure(name: str, work: Work) -> dict:
    if name not in ("machine", "flops", "knn", "knn-bare"):
        return {**work.time(_steps(name, work)), "megabytes": peak_megabytes(work.device)}
    from benchmarks import kernels

    if name == "machine":
        return kernels.machine(work)
    if name == "flops":
        return {"flops": kernels.step_flops(work)}
    return kernels.knn(work, bare=name == "knn-bare")


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], Work(*sys.argv[2:]))))
