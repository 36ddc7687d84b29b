"""Meta-learners on sine waves and on Omniglot. Seed 0 draws the validation problems."""

from functools import cache, partial
from pathlib import Path

import torch
from checking import Measures, Rows, main, tuned
from torch import Tensor, nn
from torch.func import vmap
from torch.nn import functional as F
from torchvision.io import decode_image

from audr.meta.inner_loop import descend, weights_of
from audr.meta.oml import deployed_error, online_loss, sine_encoder
from audr.meta.reptile import train_start
from audr.meta.sines import at_best_rate, error_after, regressor, squared_error, waves
from audr.meta.what_how import on_sine_stream


def adapted_error(network: nn.Module, tasks: Tensor, steps: int) -> float:
    error = partial(error_after, squared_error(network), weights_of(network), tasks, steps)
    return at_best_rate(error, (0.005, 0.01, 0.02, 0.04))


def reptile() -> Rows:
    "The error on new waves after 32 steps on ten points."

    def run(steps: int, seed: int, validation: bool, rate: float) -> Measures:
        torch.manual_seed(seed)
        train_start(network := regressor(1, 64, 64, 1), 3000, steps, rate)
        return {"error": adapted_error(network, waves(300), 32)}

    return tuned("jointly trained", partial(run, 1), rate=(0.002, 0.02, 0.1)) | tuned(
        "Reptile", partial(run, 5, rate=0.02)
    )


def oml() -> Rows:
    "The error on ten waves after a blank head has learnt them in turn."

    def run(meta: bool, seed: int, validation: bool, rate: float) -> Measures:
        torch.manual_seed(seed)
        return {"error": deployed_error(sine_encoder(700, rate, meta))}

    return tuned("pre-trained", partial(run, False), rate=(1e-3, 3e-3, 0.01)) | tuned(
        "OML", partial(run, True, rate=5e-3)
    )


def what_how() -> Rows:
    "The error on all ten waves of a stream, with and without three steps on a context."

    def run(steps: int, seed: int, validation: bool, rate: float) -> Measures:
        torch.manual_seed(seed)
        network, tasks = on_sine_stream(seed, 20, steps, rate)
        errors = [adapted_error(network, tasks.repeat(20, 1), n) for n in (3, 0)]
        return dict(zip(["error", "error without context"], errors))

    rows = tuned("BGD", partial(run, 0), trials=3, rate=(0.3, 1, 3))
    return rows | tuned("What & How", partial(run, 3, rate=1))  # at 3 it sometimes diverges


@cache
def characters(part: str) -> Tensor:
    "(characters, 20, 1, 28, 28). The three parts share no alphabet."
    first, second = (set(Path(f"images_background_small{n}").iterdir()) for n in (1, 2))
    unseen = sorted(folder for folder in second if folder.name not in {f.name for f in first})
    alphabets = {"train": sorted(first), "validation": unseen[:1], "test": unseen[1:]}[part]
    files = [file for alphabet in alphabets for file in sorted(alphabet.glob("*/*.png"))]
    ink = 1 - torch.stack([decode_image(str(file), "GRAY") for file in files]) / 255
    return F.interpolate(ink, 28, mode="area").unflatten(0, (-1, 20))


def _cross_entropy(head: dict[str, Tensor], data: tuple[Tensor, Tensor]) -> Tensor:
    return F.cross_entropy(data[0] @ head["weight"], data[1])


def _lesson(features: Tensor, shots: int) -> tuple[dict, list, tuple[Tensor, Tensor]]:
    "From (classes, drawings, size): a blank head, single images class after class, and a query."
    labels = torch.arange(len(features))[:, None].expand(features.shape[:2])
    shown = [part[:, :shots].flatten(0, 1).split(1) for part in (features, labels)]
    asked = features[:, shots:].flatten(0, 1), labels[:, shots:].flatten()
    return {"weight": torch.zeros(features.shape[2], len(features))}, list(zip(*shown)), asked


def _drawn(images: Tensor, classes: int, drawings: int) -> Tensor:
    return images[torch.randperm(len(images))[:classes]][:, torch.randperm(20)[:drawings]]


def _character_encoder(meta: bool, rate: float) -> nn.Module:
    "Both kinds see 800 batches of 60 drawings."
    sizes, images = [(1, 32), (32, 32), (32, 64)], characters("train")
    layers = [layer for pair in sizes for layer in (nn.Conv2d(*pair, 3, 2, 1), nn.ReLU())]
    encoder, head = nn.Sequential(*layers, nn.Flatten()), nn.Linear(1024, len(images))
    for convolution in layers[::2]:
        nn.init.kaiming_normal_(convolution.weight)
    optimiser = torch.optim.Adam([*encoder.parameters(), *head.parameters()], rate)
    for _ in range(800):
        optimiser.zero_grad()
        if meta:
            features = encoder(_drawn(images, 10, 6).flatten(0, 1)).unflatten(0, (10, 6))
            online_loss(_cross_entropy, *_lesson(features, 3), rate=0.03).backward()
        else:
            labels = torch.randint(len(images), (60,))
            drawings = images[labels, torch.randint(20, (60,))]
            F.cross_entropy(head(encoder(drawings)), labels).backward()
        optimiser.step()
    return encoder


def omniglot() -> Rows:
    "Twenty new characters in turn, from 15 drawings each; accuracy on their other five."

    def accuracy(features: Tensor, rate: float) -> float:
        def one(drawn: Tensor) -> Tensor:
            blank, shown, (asked, labels) = _lesson(drawn, 15)
            head = descend(_cross_entropy, blank, shown, rate)
            return ((asked @ head["weight"]).argmax(dim=1) == labels).float().mean()

        return 100 * float(
            vmap(one)(torch.stack([_drawn(features, 20, 20) for _ in range(10)])).mean()
        )

    def run(meta: bool, seed: int, validation: bool, rate: float) -> Measures:
        torch.manual_seed(seed)
        encoder = _character_encoder(meta, rate)
        with torch.no_grad():
            held, test = (vmap(encoder)(characters(part)) for part in ("validation", "test"))
            online = max((1e-5, 1e-4, 1e-3, 3e-3, 0.01, 0.03), key=partial(accuracy, held))
            return {"accuracy": accuracy(held if validation else test, online)}

    return tuned("pre-trained", partial(run, False), rate=(1e-3, 3e-3, 0.01, 0.03)) | tuned(
        "OML", partial(run, True), rate=(1e-3, 3e-3, 0.01)
    )


if __name__ == "__main__":
    main(reptile, oml, what_how, omniglot)
