"""Time loading folders of JPEGs beside torchvision's ImageFolder: python -m benchmarks.loading"""

import argparse
import json
import os
import tempfile
import threading
from pathlib import Path
from time import sleep

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader
from torchvision import transforms as T
from torchvision.datasets import ImageFolder

import audr
from benchmarks.features import timed


def write_jpegs(folder: Path, count: int, size: tuple[int, int]) -> None:
    """Dyed sample images with a sensor's grain. Beyond 600 (or 4 large ones), files repeat."""
    images, rng = audr.load_data("sample").train.images[::13, 0].numpy(), np.random.default_rng(0)
    contents = []
    for number in range(count):
        path = folder / f"class{number % 10}" / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        if number < (600 if size[0] < 100 else 4):
            grey = np.asarray(Image.fromarray(images[number]).resize(size), np.float32)[..., None]
            pixels = grey * rng.uniform(0.4, 1, 3) + 20 + rng.normal(0, 4, (*size[::-1], 3))
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path, quality=90)
            contents.append(path.read_bytes())
        else:
            path.write_bytes(contents[number % len(contents)])


def with_torchvision(folder: Path, size: int, workers: int) -> None:
    steps = [T.Resize(size), T.CenterCrop(size)] * (size > 32) + [T.PILToTensor()]
    images = ImageFolder(str(folder), T.Compose(steps))
    loader = DataLoader(images, 256 if size == 32 else 8, num_workers=workers)
    torch.cat([batch.clone() for batch, _ in loader])


def own_memory_watch() -> list[int]:
    """A list whose last entry is the peak of this process's memory outside mapped files (Linux)."""
    peaks = [0]

    def watch() -> None:
        while Path("/proc/self/status").exists():
            now = Path("/proc/self/status").read_text().partition("RssAnon:")[2].split()[0]
            peaks[0] = max(peaks[0], int(now) * 1024 // 10**6)
            sleep(0.05)

    threading.Thread(target=watch, daemon=True).start()
    return peaks


def measure(count: int, pixels: tuple[int, int], size: int, scale: bool) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        folder, options = Path(scratch, "photos"), {"layout": "flat", "cache": Path(scratch, "c")}
        write_jpegs(folder, count, pixels)
        os.sync()  # so that nobody is timed while the disk catches up
        peak = own_memory_watch() if scale else []
        found = {
            attempt: timed(lambda: audr.load_data(folder, size=size, **options))
            for attempt in ("first load", "second load")
        }
        if scale:
            settings = {"method": "lump", "max_steps": 100, "progress": False}
            found["train 100 steps"] = timed(lambda: audr.train(data=folder, **settings | options))
            return found | {"peak MB outside the map": peak[0]}
        for workers in (0, os.cpu_count() or 1):
            seconds = timed(lambda workers=workers: with_torchvision(folder, size, workers))
            found[f"ImageFolder, {workers} workers"] = seconds
        return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="write the seconds to this JSON file")
    parser.add_argument("--most", type=int, default=600_000, help="files in the largest folder")
    options = parser.parse_args()
    audr.keep_memory()
    figures = {
        "60,000 of 32x32": measure(60_000, (32, 32), 32, scale=False),
        "200 of 4000x3000, to 224": measure(200, (4000, 3000), 224, scale=False),
    }
    if options.most:
        figures[f"{options.most:,} of 32x32"] = measure(options.most, (32, 32), 32, scale=True)
    print(text := json.dumps(figures, indent=1))
    if options.out:
        options.out.write_text(text + "\n")


if __name__ == "__main__":
    main()
