"""Time a training step of audr, plain PyTorch and lightly, each in a process of its own."""

import argparse
import json
import math
import subprocess
import sys
import time
from pathlib import Path

from audr.training.devices import pick_device
from benchmarks.summary import tables

GPU_TESTS = "-m pytest -q -m gpu -n auto --maxprocesses 8 tests/test_fast_path.py tests/test_gpu.py"
# In order of importance, since a time limit cuts from the end.
CONTENDERS = "lump plain audr audr,reward_batch=32 lightly lightly-bf16 finetune si ewc cassle der"


def _run(arguments: list[str], deadline: float) -> tuple[bool, str]:
    """Whether a Python command succeeded in the time left, and the last line that it printed."""
    left = deadline - time.monotonic()
    if left < 1:
        return False, "out of time"
    limit = None if math.isinf(left) else left
    try:
        done = subprocess.run(
            [sys.executable, *arguments], capture_output=True, text=True, timeout=limit
        )
    except subprocess.TimeoutExpired:
        return False, "out of time"
    text = done.stderr if done.returncode and arguments[1] != "pytest" else done.stdout
    return done.returncode == 0, "".join(text.strip().splitlines()[-1:])


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--data", default="sample", help="a name or a folder; resized to 32 px")
    parser.add_argument("--backbones", nargs="+", default=["resnet18", "small"])
    parser.add_argument("--contenders", nargs="+", default=[*CONTENDERS.split(), "network"])
    parser.add_argument("--gpu-tests", action="store_true", help="run `pytest -m gpu` first")
    parser.add_argument("--max-minutes", type=float, default=math.inf, help="skip what is left")
    parser.add_argument("--out", type=Path, help="write the figures to this JSON file")
    options = parser.parse_args()
    device, start = str(pick_device(options.device)), time.monotonic()
    deadline = start + 60 * options.max_minutes

    def measure(name: str, backbone: str = "small") -> dict:
        command = ["-m", "benchmarks.measure", name, backbone, device, options.data]
        worked, line = _run(command, deadline)
        print(f"{backbone} {name}: {line}", file=sys.stderr)
        return json.loads(line) if worked else {"error": line}

    figures: dict = {"data": Path(options.data).name, "machine": measure("machine"), "steps": {}}
    figures["flops"] = {name: measure("flops", name).get("flops") for name in options.backbones}
    passed = True
    if options.gpu_tests:  # with at most 40% of the time, so that they can't crowd out the timing
        limit = start + 0.4 * (deadline - start)
        passed, figures["gpu_tests"] = _run(GPU_TESTS.split(), limit)
        print(f"GPU tests: {figures['gpu_tests']}", file=sys.stderr)
    figures["knn"] = {name: measure(name) for name in ("knn", "knn-bare")}
    for backbone in options.backbones:
        figures["steps"][backbone] = {name: measure(name, backbone) for name in options.contenders}
    if options.out:
        options.out.parent.mkdir(parents=True, exist_ok=True)
        options.out.write_text(json.dumps(figures, indent=1) + "\n")
    print(*tables(figures), sep="\n\n")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
