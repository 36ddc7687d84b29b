"""Time each feature on 400 and on 4,000 images, in Python and as a command.

Run it as: python -m benchmarks.features
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir, redirect_stdout
from functools import partial
from pathlib import Path
from time import perf_counter

import audr
from audr.experiment.cli import main as in_this_process
from audr.experiment.jobs import make_job
from audr.experiment.names import METHODS
from audr.experiment.outputs import save_progress
from audr.experiment.storage import read_checkpoint

COMMANDS = {
    "--help": "--help",
    "list": "list",
    "load and preview": "preview --data digits --out views.png",
    "train": "train --out run --data digits --epochs 1",
    "update": "update run clothes",
    "undo": "undo run",
    "eval": "eval run --data sample --per-class {per_class}",
    "embed": "embed run clothes --out out.npz",
    "predict": "predict run clothes --labels labelled --out out.csv",
    "export": "export run --out out.onnx",
    "report": "report run",
}


def timed(function: Callable[[], object]) -> float:
    start = perf_counter()
    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):
        function()
    return round(perf_counter() - start, 2)


def as_command(words: list[str]) -> None:
    subprocess.run([sys.executable, "-m", "audr", *words], check=True, capture_output=True)


def measure(folder: Path, count: int) -> dict[str, dict[str, float]]:
    for file in [*folder.glob("digits/*"), *folder.glob("clothes/*")]:
        if int(file.stem) % (4000 // count):
            file.unlink()
    found: dict[str, dict[str, float]] = {"Python": {}, "command": {}}
    for way, call in {"Python": in_this_process, "command": as_command}.items():
        os.environ["AUDR_CACHE"] = str(folder / f"cache-{way}")
        shutil.rmtree(folder / "run", ignore_errors=True)
        for name, line in COMMANDS.items():
            if (way, name) != ("Python", "--help"):
                found[way][name] = timed(partial(call, line.format(per_class=count // 20).split()))
    options = {"per_class": count // 20, "epochs": 1, "progress": False}
    for method in METHODS:
        found["Python"][f"train {method}"] = timed(partial(audr.train, method=method, **options))
    training = make_job(**options).prepare({}).training
    list(training.run())
    found["Python"]["save a checkpoint"] = timed(partial(save_progress, training, folder))
    found["Python"]["read a checkpoint"] = timed(partial(read_checkpoint, folder / "checkpoint.pt"))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="write the seconds to this JSON file")
    out, figures = parser.parse_args().out, {}
    audr.train(per_class=2, epochs=1, progress=False)  # pays for Python's imports beforehand
    for count in (4000, 400):
        with tempfile.TemporaryDirectory() as scratch, chdir(audr.write_sample(scratch)):
            figures[f"{count:,} images"] = measure(Path(scratch), count)
    print(text := json.dumps(figures, indent=1))
    if out:
        out.write_text(text + "\n")


if __name__ == "__main__":
    main()
