"""Every method under every objective, alone and stacked, resumed and on awkward sizes."""

import warnings
from copy import deepcopy

import pytest
import torch
from helpers import (
    TINY,
    assert_resumes_exactly,
    learner_in_second_task,
    method_named,
    tiny_data,
    tiny_scenario,
)
from torch import nn

import audr
from audr.data.images import ImageData, Split
from audr.data.scenarios import class_incremental
from audr.evaluation.collapse import CollapseWarning
from audr.experiment.names import METHODS
from audr.methods.cassle import CaSSLe
from audr.methods.der import DER
from audr.training.apparatus import OBJECTIVES
from audr.training.fit import Training, fit
from audr.training.settings import OBJECTIVE_NAMES, Settings

STACKS = ["lump+cassle", "replay+si+ewc", "lump+der", "pnn+audr", "pnn+cassle", "multitask+lump"]
STACKS += ["audr-plus+mas", "lump+bgd", "replay+reptile"]


def make(name, **changes):
    settings = Settings(**TINY | changes)
    return Training(tiny_scenario(), method_named(name, settings), settings)


def test_every_objective_name_has_a_class():
    assert [*OBJECTIVES, "supervised"] == list(OBJECTIVE_NAMES)


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("name", [*METHODS, *STACKS])
def test_every_method_trains_under_every_objective(name, objective):
    sizes = {"projector_width": 24, "projection_size": 10, "predictor_width": 6}
    learner = learner_in_second_task(name, objective=objective, **sizes)
    trained = learner.model.backbone if name == "curl" else learner.model.projector
    before = deepcopy(weight := next(trained.parameters()))
    step = learner.step()
    assert all(value.isfinite() for value in step.log.values())
    assert not torch.equal(before, weight)


@pytest.mark.slow
@pytest.mark.parametrize("name", METHODS)
def test_every_method_trains_a_classifier_or_says_why_not(name):
    options = {"objective": "supervised", "heads": "task", "augment": False}
    if name in ("audr-plus", "cassle", "curl", "oml"):
        with pytest.raises(audr.UserError, match="can't train a classifier"):
            make(name, **options)
    else:
        run = audr.train(method=name, data=tiny_data(), **TINY | options)
        assert 0 <= run.accuracy <= 100 and run.encoder()(tiny_data().test.images).shape == (80, 20)
        assert "raw pixels" in repr(run) and (run.folder / "report.html").exists()


@pytest.mark.slow
@pytest.mark.parametrize("name", METHODS)
def test_every_method_stops_resumes_reports_and_saves_what_it_scored(name, tmp_path):
    options = TINY | {
        "method": name,
        "data": (data := tiny_data()),
        "tasks": 3,
        "precision": "fp32",
    }
    assert not audr.train(tmp_path, **options, max_minutes=1e-6).finished
    run, whole = audr.train(tmp_path, **options), make(name, precision="fp32")
    list(whole.run())
    assert run.accuracy_matrix == whole.results()["accuracy_matrix"]
    assert (tmp_path / "report.html").exists() and (tmp_path / "samples.png").exists() == (
        name == "curl"
    )
    expected = whole.learner.encoder().eval()(data.test.images / 255)
    torch.testing.assert_close(run.encoder()(data.test.images), expected)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("audr", {}),
        ("audr", {"choice": "learnable", "optimiser": "sgd"}),
        ("audr-der", {"objective": "barlow", "reward_batch": 4}),
        ("replay+si+ewc", {"objective": "simsiam", "buffer_policy": "balanced"}),
        ("task-free", {"plateau_window": 2, "plateau_mean": 9, "plateau_variance": 9}),
        ("cpg", {"cpg_floor": 0.9}),
        ("what-how", {"meta_gradient": "exact"}),
        ("reptile", {"reptile_steps": 3}),
        *((name, {}) for name in ("audr-plus", "mas", "bgd", "curl", "mer", "oml", "meta-cl")),
        ("pnn+cassle", {"objective": "byol", "optimiser": "lars", "schedule": "cosine"}),
    ],
)
def test_resume_is_exact_within_between_and_after_tasks(name, changes):
    assert_resumes_exactly(lambda: make(name, **changes), stops={0, 2, 3, 5, 8})


def test_a_users_plain_attributes_and_dropout_resume_exactly():
    class Mine(audr.Method):
        def end_task(self, learner):
            self.teacher = deepcopy(learner.model.backbone).requires_grad_(False)

        def loss(self, learner, step):
            self.calls = getattr(self, "calls", 0) + 1
            if learner.task:
                gap = step.output.features[0] - self.teacher(step.views[0])
                return gap.square().mean() * self.calls * torch.rand(())

    net = nn.Sequential(nn.Flatten(), nn.Dropout(), nn.Linear(784, 20))
    assert_resumes_exactly(lambda: Training(tiny_scenario(), Mine(), Settings(**TINY), net), {3, 6})


def test_training_leaves_the_callers_objects_and_random_stream_alone():
    net, method = nn.Sequential(nn.Flatten(), nn.Linear(784, 20)), method_named("lump", Settings())
    before, state = deepcopy(net.state_dict()), torch.get_rng_state()
    first, second = (fit(tiny_scenario(), method, net, **TINY) for _ in range(2))
    torch.testing.assert_close(net.state_dict(), before, rtol=0, atol=0)
    assert torch.equal(state, torch.get_rng_state()) and first.history.rows == second.history.rows


@pytest.mark.parametrize("name", ["audr-der", "ewc", "cassle"])
def test_extra_passes_leave_batchnorm_alone(name):
    training = make(name)
    list(training.run())
    norms = [m for m in training.learner.model.modules() if hasattr(m, "num_batches_tracked")]
    assert {int(norm.num_batches_tracked) for norm in norms} == {2 * training.total_steps}


def test_der_under_mixup_stores_features_of_the_unmixed_images():
    learner = learner_in_second_task("lump+der", precision="fp32", buffer_size=500)
    step = learner.step()
    rows, slots = step.notes["kept"]
    torch.testing.assert_close(
        learner.part(DER).stored[slots], learner.encode(step.current[0])[rows]
    )


@pytest.mark.parametrize("buffer_size", [1, 100])
@pytest.mark.parametrize("size", [2, 15, 17])
def test_tasks_around_the_batch_size(data, size, buffer_size):
    train = Split(data.train.images[: 2 * size], torch.arange(2 * size) % 2)
    scenario = class_incremental(ImageData("odd", train, train, ["a", "b"]), 2)
    settings = TINY | {"buffer_size": buffer_size, "k": 200}
    results = fit(scenario, method_named("audr+replay", Settings()), **settings).results()
    assert results["steps"] == 4 and results["stored_images"] <= buffer_size


def test_float_inputs_train_without_augmentation():
    points = Split(
        torch.randn(64, 5, generator=torch.Generator().manual_seed(0)), torch.arange(64) % 4
    )
    scenario = class_incremental(ImageData("points", points, points, list("abcd")), 2)
    training = fit(scenario, method_named("lump", Settings()), nn.Linear(5, 8), **TINY | {"k": 1})
    assert training.learner.augment is None and training.results()["all_class_accuracy"] == 100


def test_one_task_has_no_forgetting_and_a_healthy_run_is_silent():
    with warnings.catch_warnings():
        warnings.simplefilter("error", CollapseWarning)
        assert audr.train(data=tiny_data(), tasks=1, **TINY).forgetting is None


def test_collapse_is_noticed():
    class Erase(audr.Method):
        def end_task(self, learner):
            nn.init.zeros_(learner.model.backbone[3][0].weight)

    with pytest.warns(CollapseWarning):
        fit(tiny_scenario(), Erase(), **TINY)


def test_a_nan_stops_the_run_and_keeps_the_last_good_checkpoint(tmp_path):
    class Poison(audr.Method):
        def after_step(self, learner, step):
            if step.number == 2:
                learner.model.backbone[1][0].weight.fill_(torch.nan)

    with pytest.raises(audr.UserError, match="diverged"):
        audr.train(tmp_path, method=Poison, data=tiny_data(), save_minutes=0, **TINY)
    saved = torch.load(tmp_path / "checkpoint.pt", weights_only=True)["learner"]
    assert saved["place"][1] == 2 and saved["state"]["model.backbone.1.0.weight"].isfinite().all()


@pytest.mark.parametrize(
    "name",
    ["lump+audr", "audr+audr-der", "pnn+der", "multitask+replay", "si+si"]
    + ["audr-plus+replay", "bgd+mer", "curl+lump", "cpg+si", "oml+der", "task-free+lump"],
)
def test_senseless_stacks_are_refused(name):
    with pytest.raises(audr.UserError, match="can't be stacked"):
        audr.train(method=name)


def test_cassle_distils_from_the_trained_column_whatever_the_order():
    for name in ("pnn+cassle", "cassle+pnn"):
        learner = learner_in_second_task(name)
        teacher, trained = learner.part(CaSSLe).teacher[0], learner.model.backbone.earlier
        torch.testing.assert_close(teacher.state_dict(), trained.state_dict())


def test_warm_up_ends_within_a_capped_task():
    learner = learner_in_second_task("finetune", epochs=50, warmup_epochs=1)  # 100 steps of 25,000
    learner.step(), learner.step()
    assert learner.optimiser.param_groups[0]["lr"] == learner.settings.learning_rate
