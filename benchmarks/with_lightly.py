"""SimSiam from lightly's parts, as its documentation joins them, at our sizes. It has no buffer."""

from collections.abc import Iterator

import torch
from lightly.loss import NegativeCosineSimilarity
from lightly.models.modules import SimSiamPredictionHead, SimSiamProjectionHead
from lightly.transforms import SimSiamTransform
from torch import nn

from benchmarks import plain
from benchmarks.work import Work


def steps(work: Work, bf16: bool) -> Iterator[None]:
    settings = work.settings()
    (net, features), size = plain.backbone(settings), settings.projection_size
    encoder = nn.Sequential(net, SimSiamProjectionHead(features, settings.projector_width, size))
    predictor = SimSiamPredictionHead(size, settings.predictor_width, size)
    descent = plain.optimiser(settings, nn.ModuleList([encoder, predictor]).to(work.device))
    criterion = NegativeCosineSimilarity()
    for views in plain.loader(work, SimSiamTransform(input_size=32, gaussian_blur=0.0)):
        with torch.autocast(torch.device(work.device).type, torch.bfloat16, enabled=bf16):
            z1, z2 = (encoder(view.to(work.device)) for view in views)
            loss = criterion(z1.detach(), predictor(z2)) + criterion(z2.detach(), predictor(z1))
        descent.zero_grad()
        (loss / 2).backward()
        descent.step()
        yield
