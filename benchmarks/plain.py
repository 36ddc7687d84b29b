"""LUMP as research code is usually written: fp32, eager, PIL transforms and a list for a buffer."""

import os
import random
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms as T

from audr.models.backbones import BACKBONES
from audr.models.objective import head
from audr.training.settings import Settings
from benchmarks.work import BATCH, Work

VIEW = T.Compose(
    [
        T.RandomResizedCrop(32, scale=(0.2, 1)),
        T.RandomHorizontalFlip(),
        T.RandomApply([T.ColorJitter(0.4, 0.4, 0.4, 0.1)], p=0.8),
        T.RandomGrayscale(0.2),
        T.ToTensor(),
    ]
)


class Pictures(Dataset):
    """Long enough that no epoch ends while it is timed."""

    def __init__(self, images: Tensor, transform: Callable) -> None:
        self.images, self.transform = images.permute(0, 2, 3, 1).contiguous().numpy(), transform

    def __len__(self) -> int:
        return 200_000

    def __getitem__(self, index: int) -> Any:
        return self.transform(T.functional.to_pil_image(self.images[index % len(self.images)]))


def loader(work: Work, transform: Callable) -> DataLoader:
    workers = min(4, os.cpu_count() or 1)
    pictures = Pictures(work.images(), transform)
    return DataLoader(pictures, BATCH, shuffle=True, num_workers=workers, drop_last=True)


def backbone(settings: Settings) -> tuple[nn.Module, int]:
    """Our layers with torch's usual pooling, and their number of features."""
    layers = BACKBONES[settings.backbone](3)[:-1]
    features = 512 if settings.backbone == "resnet18" else 128
    return nn.Sequential(layers, nn.AdaptiveAvgPool2d(1), nn.Flatten()), features


def optimiser(settings: Settings, model: nn.Module) -> torch.optim.Optimizer:
    rule = {"lr": settings.learning_rate, "weight_decay": settings.weight_decay}
    if settings.optimiser == "sgd":
        return torch.optim.SGD(model.parameters(), momentum=0.9, **rule)
    return torch.optim.AdamW(model.parameters(), **rule)


class PlainSimSiam(nn.Module):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        (net, features), size = backbone(settings), settings.projection_size
        projector = head(features, settings.projector_width, size)
        self.encoder = nn.Sequential(net, projector, nn.BatchNorm1d(size))
        self.predictor = head(size, settings.predictor_width, size)

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        z1, z2 = self.encoder(x1), self.encoder(x2)
        one = F.cosine_similarity(self.predictor(z1), z2.detach()).mean()
        return -(one + F.cosine_similarity(self.predictor(z2), z1.detach()).mean()) / 2


def _views_and_original(picture: Any) -> tuple[Tensor, Tensor, Tensor]:
    return VIEW(picture), VIEW(picture), T.functional.pil_to_tensor(picture)


def steps(work: Work) -> Iterator[float]:
    settings = work.settings()
    model = PlainSimSiam(settings).to(work.device)
    descent, buffer, seen = optimiser(settings, model), [], 0
    for x1, x2, originals in loader(work, _views_and_original):
        if buffer:
            old = [T.functional.to_pil_image(image) for image in random.sample(buffer, BATCH)]
            ratio = random.betavariate(0.4, 0.4)
            x1 = ratio * torch.stack([VIEW(picture) for picture in old]) + (1 - ratio) * x1
            x2 = ratio * torch.stack([VIEW(picture) for picture in old]) + (1 - ratio) * x2
        loss = model(x1.to(work.device), x2.to(work.device))
        descent.zero_grad()
        loss.backward()
        descent.step()
        for image in originals:
            seen += 1
            if len(buffer) < settings.buffer_size:
                buffer.append(image.clone())
            elif (slot := random.randrange(seen)) < len(buffer):
                buffer[slot] = image.clone()
        yield loss.item()
