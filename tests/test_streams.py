"""Learning without boundaries: what the learner is told, resuming, and memory."""

import io
from copy import deepcopy

import pytest
import torch
from helpers import AUDR, TINY, assert_resumes_exactly, command, flags, method_named, tiny_data

import audr
from audr.data.scenarios import class_incremental
from audr.experiment.jobs import make_job
from audr.methods.cpg import CPG
from audr.taskfree.curl import CURL
from audr.training.fit import Training, fit
from audr.training.settings import Settings

LOOSE = {"plateau_window": 2, "plateau_mean": 9, "plateau_variance": 9}


STARK = tiny_data(16)  # a shift that shows within a step or two, even in small batches
STARK.train.images[160:] = 255 - STARK.train.images[160:]


def on_stream(name, **changes):
    options = TINY | {"stream": "abrupt", "data": tiny_data(16), "epochs": 1} | changes
    return make_job(method=name, **options).prepare({}).training


@pytest.mark.parametrize("kind", ["abrupt", "blurred", "recurring"])
def test_the_learner_gets_each_image_once_and_no_sign_of_the_tasks(kind):
    class Spy(audr.Method):
        needs_boundaries, calls, seen = False, [], []

        def start_task(self, learner):
            self.calls.append(learner.steps)

        def batch(self, learner, step):
            assert learner.task == 0 and not step.answers.any()
            self.seen.extend(image.numpy().tobytes() for image in step.images)

    data = tiny_data(8)
    run = audr.train(method=Spy, data=data, stream=kind, tasks=5, batch_size=16, progress=False)
    assert Spy.calls == [0] and len(run.accuracy_matrix) == 5
    assert sorted(Spy.seen) == sorted(image.numpy().tobytes() for image in data.train.images)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "boundaries"),
    [("si", "bocpd"), ("cassle", "gp"), ("mas", "plateau"), ("cpg", "bocpd"), ("pnn", "given")]
    + [("meta-cl", "gp"), ("audr-plus", "bocpd")],
)
def test_a_detector_drives_any_method_and_resumes_exactly(name, boundaries):
    options = {"boundaries": boundaries, "eval_every": 8, "meta_cl_steps": 2, "data": STARK}
    whole = assert_resumes_exactly(lambda: on_stream(name, **options | LOOSE), {4, 12})
    results = whole.results()
    assert whole.learner.task == len(results["boundaries"]["found"]) > 0
    assert [point["step"] for point in results["curve"]] == [8, 16]


def test_true_boundaries_in_a_stream_train_as_tasks_do():
    hidden, plain = (on_stream("si", stream=kind, boundaries="given") for kind in ("abrupt", None))
    list(hidden.run()), list(plain.run())
    assert hidden.results()["accuracy_matrix"] == plain.results()["accuracy_matrix"]
    assert all(map(torch.equal, hidden.learner.parameters(), plain.learner.parameters()))


def test_curl_resumes_exactly_across_an_expansion(monkeypatch):
    monkeypatch.setattr(CURL, "enough", 20)
    monkeypatch.setattr(CURL, "rest", 3)
    whole = assert_resumes_exactly(lambda: on_stream("curl", curl_threshold=0), {3, 9})
    assert whole.learner.part(CURL).count > 2


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["task-free", "bgd", "curl", "mer", "oml", "what-how", "audr-plus", "mas"]
)
def test_a_stream_ten_times_longer_leaves_no_more_state(name):
    def size(epochs):
        options = {"boundaries": "bocpd", "backbone": "mlp", "batch_size": 8, "epochs": epochs}
        training = on_stream(name, data=tiny_data(2), **options | LOOSE)
        list(training.run())
        torch.save(training.snapshot(), file := io.BytesIO())
        return len(file.getvalue())

    assert size(20) < 1.05 * size(2)


def test_cpg_gives_the_same_bits_after_growth_and_a_reload():
    settings = Settings(**TINY, cpg_floor=0.9)
    scenario, images = class_incremental(tiny_data(), 3), tiny_data().test.images / 255
    training, outputs = Training(scenario, CPG(), settings), []

    def first_task(learner):
        return learner.part(CPG).encoder_for(learner, 0).eval()(images)

    for _ in training.run():
        if not training.learner.in_task:
            outputs.append(first_task(training.learner))
    torch.save(training.snapshot(), file := io.BytesIO())
    reloaded = Training(scenario, CPG(), settings)
    reloaded.restore(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    assert reloaded.learner.part(CPG).size == 2
    assert all(torch.equal(output, first_task(reloaded.learner)) for output in outputs)


def test_meta_training_does_not_depend_on_later_tasks():
    gates = []
    for flip in (False, True):
        scenario = class_incremental(tiny_data())
        if flip:
            later = scenario.tasks[1].train
            scenario.data.train.images[later] = 255 - scenario.data.train.images[later]
        learner = fit(scenario, method_named("meta-cl", Settings()), **TINY).learner
        gates.append(list(learner.parts[0].gate.parameters()))  # so using it changed nothing either
    assert all(map(torch.equal, *gates)) and gates[0][0].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "cassle", "stream": "blurred"}, "Set --boundaries"),
        ({"method": "curl", "image_size": 128, "preset": "quick"}, "64 or less"),
        ({"method": "replay", "objective": "supervised", "batch_size": 1}, "no room"),
        ({"method": "bgd", "batch_size": 1}, "--batch-size must be 2"),
    ],
)
def test_what_cannot_work_is_refused_before_training(options, message, tmp_path):
    with pytest.raises(audr.UserError, match=message):
        audr.train(tmp_path / "run", data=tiny_data(), **options)
    assert not (tmp_path / "run").exists()


def test_mer_without_its_outer_step_only_fills_the_memory():
    training = on_stream("mer", mer_across=0)
    before = deepcopy(list(training.learner.model.parameters()))
    list(training.run())
    assert all(map(torch.equal, before, training.learner.model.parameters()))
    assert training.results()["stored_images"] == TINY["buffer_size"]


def test_adapting_for_a_score_changes_nothing_in_the_learner():
    quiet, scored = on_stream("what-how"), on_stream("what-how", eval_every=3)
    list(quiet.run()), list(scored.run())
    assert quiet.history.rows == scored.history.rows
    assert all(map(torch.equal, quiet.learner.buffers(), scored.learner.buffers()))


@pytest.mark.parametrize("name", ["cpg", "pnn"])
def test_a_network_for_each_task_forgets_nothing_in_a_stream(name):
    training = on_stream(name, boundaries="given", tasks=3)
    list(training.run())
    first, second, third = training.results()["accuracy_matrix"]
    assert first[0] == second[0] == third[0] and second[1] == third[1]
    assert first[1:] == [None, None] and second[2] is None


def test_a_detector_that_finds_nothing_says_so():
    with pytest.warns(UserWarning, match="SI has protected nothing"):
        list(on_stream("si", boundaries="plateau", plateau_mean=0).run())


def test_an_update_after_a_stream_gets_the_presets_epochs(photos, tmp_path):
    audr.train(tmp_path, data=photos / "digits", stream="abrupt", batch_size=40, progress=False)
    updated = audr.update(tmp_path, photos / "clothes", progress=False)
    assert updated.updates[0]["steps"] == Settings().epochs * 2


@pytest.mark.slow
def test_a_stream_from_the_command_line(tmp_path):
    options = {"method": "si", "stream": "recurring", "boundaries": "bocpd", "eval_every": 10}
    done = command(
        *AUDR, "train", "--out", tmp_path, *flags(**options, per_class=40, batch_size=32)
    )
    assert done.returncode == 0, done.stderr
    found = audr.Run(tmp_path).boundaries
    assert len(found["true"]) == len(found["found"]) == 3
    assert all(0 <= seen - true <= 2 for seen, true in zip(found["found"], found["true"]))
