"""Speed must not change the algorithm, and nothing in a step may wait for the device."""

from copy import deepcopy

import pytest
import torch
from helpers import COLOURED, ON_DEVICE, learner_in_second_task
from torch.nn import functional as F
from torch.utils._python_dispatch import TorchDispatchMode

import audr
from audr.training import devices
from audr.training.apparatus import OBJECTIVES
from audr.training.history import History

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def gradient(model):
    return torch.cat([w.grad.flatten().cpu() for w in model.parameters() if w.grad is not None])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("backbone", ["small", "resnet18"])
@pytest.mark.parametrize(
    ("precision", "loss_gap", "angle"), [("fp32", 1e-3, 0.999), ("bf16", 0.02, 0.9)]
)
def test_a_step_matches_two_plain_fp32_passes(device, backbone, precision, loss_gap, angle):
    usual = devices.pick_precision("auto", torch.device(device))
    if (backbone, precision, usual) == ("resnet18", "bf16", "fp32"):
        pytest.skip("this hardware only emulates bf16, which takes ResNet-18 over a minute")
    settings = {"objective": "simsiam", "backbone": backbone, "precision": precision}
    learner = learner_in_second_task("lump", COLOURED, device=device, **settings)
    plain = deepcopy(learner.model).to("cpu", memory_format=torch.contiguous_format)
    plain.zero_grad()
    step = learner.step()

    z1, z2 = (plain.projector(plain.backbone(view.cpu())) for view in step.views)
    pairs = [(plain.predictor(z1), z2.detach()), (plain.predictor(z2), z1.detach())]
    loss = -sum(F.cosine_similarity(p, z).mean() for p, z in pairs) / 2
    loss.backward()
    ours, theirs = gradient(learner.model), gradient(plain)
    assert abs(step.log["loss"].item() - loss.item()) < loss_gap
    assert F.cosine_similarity(ours, theirs, dim=0) > angle
    assert ours.norm() / theirs.norm() == pytest.approx(1, abs=0.1)


class NoHostReads(TorchDispatchMode):
    """Refuses the operations whose result or shape depends on values in a device's memory."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        tags = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
        assert not tags & set(function.tags), function
        return function(*args, **kwargs or {})


def test_the_detector_of_host_reads_works():
    with pytest.raises(AssertionError), NoHostReads():
        torch.ones(3).sum().item()


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("name", ON_DEVICE)
def test_no_step_reads_from_the_device(name, objective):
    optimiser = "lars" if objective == "byol" else "adamw"
    learner = learner_in_second_task(name, COLOURED, objective=objective, optimiser=optimiser)
    history = History(10)
    with NoHostReads():
        for _ in range(4 if name in ("audr-plus", "reptile") else 1):
            history.add(learner.step(), 1)
    assert "loss" in history.sums


@pytest.mark.slow
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_the_compiled_pieces_have_no_graph_break_and_stop_recompiling(objective, monkeypatch):
    graphs = []

    def whole(function):
        return torch.compile(function, fullgraph=True, backend=lambda g, _: graphs.append(g) or g)

    torch.compiler.reset()
    monkeypatch.setattr("audr.training.apparatus.pick_compiler", lambda *_: whole)
    options = {
        "objective": objective,
        "precision": "bf16",
        "blur": 0.5,
        "rotation": 9,
        "solarise": 0.2,
    }
    learner = learner_in_second_task("audr+cassle", COLOURED, **options)
    learner.step()
    count = len(graphs)
    learner.step(), learner.step()
    assert 4 <= count == len(graphs)


@pytest.mark.parametrize("device", [pytest.param("cpu", marks=pytest.mark.slow), DEVICES[1]])
def test_compiled_equals_eager(device):
    torch.compiler.reset()
    options = {"device": device, "precision": "fp32", "optimiser": "sgd", "objective": "simsiam"}
    logs = []
    for mode in ("on", "off"):
        learner = learner_in_second_task("audr+cassle", COLOURED, compile=mode, **options)
        logs.append([{k: v.item() for k, v in learner.step().log.items()} for _ in range(4)])
    for compiled, eager in zip(*logs):
        assert compiled == pytest.approx(eager, rel=0.01, abs=2e-3)


def test_a_cpu_without_bf16_stays_in_fp32(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    assert not learner_in_second_task("finetune").model.bf16


def test_compiling_without_the_tools_falls_back_or_says_so(monkeypatch):
    monkeypatch.setattr(devices, "_why_not_compile", lambda device: "no compiler")
    assert devices.pick_compiler("auto", torch.device("cuda"), 10**6)(abs) is abs
    with pytest.raises(audr.UserError, match="no compiler"):
        devices.pick_compiler("on", torch.device("cpu"), 1)
