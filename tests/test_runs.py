"""The run folder and the `train` command."""

import json
import os
import shutil

import pytest
import torch
from helpers import AUDR, TINY, command, flags, tiny_data, weights
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn

import audr
from audr.experiment.cli import main
from audr.experiment.storage import locked

MINE = """import audr

class Mine(audr.Method):
    def loss(self, learner, step):
        return {}
"""


def test_the_command_runs_the_method_that_it_names_and_writes_the_contract(tmp_path, capsys):
    options = flags(**TINY | {"per_class": 4, "progress": True, "keep_encoders": True})
    assert main(["train", "--out", str(tmp_path), "--method", "uniform", *options]) == 0
    assert capsys.readouterr().out.startswith(
        "uniform, seed 0, preset quick (small, simclr), on cpu in"
    )
    files = {"config.json", "results.json", "metrics.csv", "checkpoint.pt", "report.html"}
    assert files <= {file.name for file in tmp_path.iterdir()}
    assert (tmp_path / "encoder-task2.safetensors").read_bytes() == weights(tmp_path)
    assert (tmp_path / "encoder-task1.safetensors").read_bytes() != weights(tmp_path)

    results = json.loads((tmp_path / "results.json").read_text())
    (first, _), last = results["accuracy_matrix"]
    assert results["accuracy"] == pytest.approx(sum(last) / 2)
    assert results["forgetting"] == pytest.approx(max(0, first - last[0]))
    assert [sum(counts) for counts in results["action_counts"]] == [3, 4] and results["steps"] == 8
    assert results["format"] == 1 and results["config"]["method"] == "uniform"
    assert all(0 < results[part]["all_class_accuracy"] < 100 for part in ("untrained", "pixels"))

    assert main(["train", "--out", str(tmp_path), "--method", "uniform", *options]) == 0
    assert "already finished" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--method lumb", "Did you mean 'lump'"),
        ("--method audr+der", "audr-der"),
        ("--method nowhere.py:Mine", "Can't find the method"),
        ("--data cifar10 --no-download", "is not in"),
        ("--data tiny-imagenet", "Unpack tiny-imagenet-200.zip"),
        ("--data no/such/folder", "There is no folder"),
        ("--tasks 21", "too few for 21 tasks"),
        ("--batch-size -4", "at least 1"),
        ("--batch-size 1", "must be 2, 3"),
        ("--epochs many", "whole number"),
        ("--device cuda:77", "There is no device"),
        ("--preset huge", "Unknown preset"),
        ("--backbone resnet19", "Did you mean 'resnet18'"),
        ("--backbone timm/nothing", "Unknown timm model"),
        ("--class-order 1,2", "each of the 20 classes"),
        ("--scenario domain", "0 domain"),
        ("--labels nowhere/", "There is no folder"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_nothing(tmp_path, capsys, words, message):
    assert main(["train", "--out", str(tmp_path / "run"), *words.split()]) == 2
    said = capsys.readouterr().err
    assert message in said and said.count("\n") == 1 and not list(tmp_path.iterdir())


@pytest.mark.parametrize("words", ["--help", "list", "train --help"])
def test_help_and_list_do_not_import_torch(words):
    done = command(AUDR[0], "-X", "importtime", *AUDR[1:], *words.split())
    assert done.returncode == 0 and "audr.errors" in done.stderr and "torch" not in done.stderr


def test_a_run_resumes_after_it_and_its_data_have_moved(tmp_path, photos):
    whole = audr.train(data=photos / "digits", **TINY)
    options = ["--data", str(photos / "digits"), *flags(**TINY, max_minutes=1e-6)]
    assert main(["train", "--out", str(tmp_path / "a"), *options]) == 75
    (tmp_path / "a").rename(tmp_path / "b")
    moved = shutil.copytree(photos / "digits", tmp_path / "moved")
    assert weights(audr.train(tmp_path / "b", data=moved, **TINY).folder) == weights(whole.folder)
    (moved / "0.png").unlink()
    with pytest.raises(audr.UserError, match="images or labels of --data have changed"):
        audr.train(tmp_path / "b", data=moved, **TINY)


def test_an_edited_method_is_refused_and_a_moved_one_is_not(tmp_path):
    options = TINY | {"data": tiny_data()}
    (tmp_path / "a.py").write_text(MINE.format("None"))
    audr.train(tmp_path / "run", method=f"lump+{tmp_path}/a.py:Mine", **options)
    (tmp_path / "b.py").write_text(MINE.format("None"), newline="\r\n")
    assert audr.train(tmp_path / "run", method=f"lump+{tmp_path}/b.py:Mine", **options).finished
    (tmp_path / "b.py").write_text(MINE.format("step.output.losses.mean()"))
    with pytest.raises(audr.UserError, match="source has changed"):
        audr.train(tmp_path / "run", method=f"lump+{tmp_path}/b.py:Mine", **options)
    run = audr.train(
        tmp_path / "run", method=f"lump+{tmp_path}/b.py:Mine", overwrite=True, **options
    )
    assert run.metrics[-1]["mine_loss"] == run.metrics[-1]["loss"]

    (tmp_path / "b.py").write_text("raise SystemExit('imported')")
    assert "lump+Mine" in audr.report(run).html and run.encoder().shape == [1, 28, 28]
    with pytest.raises(audr.UserError, match="Give it again"):
        audr.update(run, tiny_data(8))


def test_any_module_is_a_backbone(tmp_path):
    net, options = nn.Sequential(nn.Conv2d(1, 4, 7, 7), nn.ReLU()), TINY | {"data": tiny_data()}
    run = audr.train(tmp_path, backbone=net, **options)
    assert run.encoder(net)(tiny_data().test.images).shape == (80, 64)
    with pytest.raises(audr.UserError, match="pass an untrained one"):
        run.encoder()
    nn.init.zeros_(net[0].bias)
    with pytest.raises(audr.UserError, match="initial weights have changed"):
        audr.train(tmp_path, backbone=net, **options)


@pytest.mark.parametrize("name", ["config.json", "results.json", "report.html"])
def test_someone_elses_files_are_never_overwritten(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(audr.UserError, match="Choose another"):
        audr.train(tmp_path, data=tiny_data(), overwrite=True, **TINY)
    assert (tmp_path / name).read_text() == "{}"


@pytest.mark.slow
def test_a_second_process_is_turned_away(tmp_path):
    with locked(tmp_path):
        done = command(*AUDR, "train", "--out", tmp_path, *flags(**TINY))
    assert done.returncode == 2 and "Another process" in done.stderr


def test_a_damaged_or_newer_checkpoint_is_named(tmp_path):
    options = TINY | {"data": tiny_data()}
    audr.train(tmp_path, max_minutes=1e-6, **options)
    content = (tmp_path / "checkpoint.pt").read_bytes()
    (tmp_path / "checkpoint.pt").write_bytes(content[: len(content) // 2])
    with pytest.raises(audr.UserError, match="checkpoint.pt is damaged"):
        audr.train(tmp_path, **options)
    torch.save({"format": 2}, tmp_path / "checkpoint.pt")
    with pytest.raises(audr.UserError, match="format 2"):
        audr.train(tmp_path, **options)


def test_a_checkpoints_size_does_not_depend_on_the_data(data):
    runs = [audr.train(data=data.train.images[:n], max_steps=4, **TINY) for n in (64, 8000)]
    small, large = ((run.folder / "checkpoint.pt").stat().st_size for run in runs)
    assert large == pytest.approx(small, rel=0.005)


def test_names_stay_text_in_the_report(tmp_path, photos):
    for name, source in {"<b>été $x_{$": "digits", "a & b": "clothes"}.items():
        shutil.copytree(photos / source, tmp_path / "<i>" / name)
    run = audr.train(data=tmp_path / "<i>", layout="tasks", **TINY)
    for page in (audr.report(run).html, run._repr_html_()):
        assert "&lt;b&gt;été" in page and "<b>été" not in page and str(tmp_path) not in page
        assert all(words in page for words in ("effective rank", "view retrieval", "buffer drift"))
    assert (
        run.accuracy is None
        and run.label_free[0]["drift"] is None
        and run.label_free[1]["drift"] > 0
    )


def test_the_report_says_when_training_did_not_beat_the_backbone():
    class Idle(audr.Method):
        def update(self, learner, step, loss_on):
            pass

    assert (
        "did not beat the backbone"
        in audr.report(audr.train(method=Idle, data=tiny_data(), **TINY)).html
    )


def test_tensorboard_gets_the_rows_of_the_metrics():
    run = audr.train(data=tiny_data(), tensorboard=True, **TINY)
    events = EventAccumulator(str(run.folder / "tensorboard")).Reload().Scalars("loss")
    assert [event.value for event in events] == pytest.approx(
        [r["loss"] for r in run.metrics], rel=1e-3
    )


def test_a_command_with_overwrite_can_be_repeated_until_it_finishes(tmp_path):
    options = TINY | {"data": tiny_data(), "overwrite": True, "max_minutes": 1e-6}
    for step in (1, 2):
        audr.train(tmp_path, **options)
        assert torch.load(tmp_path / "checkpoint.pt")["learner"]["place"][1] == step
    (tmp_path / "checkpoint.pt").write_text("damaged")
    assert audr.train(tmp_path, **options | {"max_minutes": None}).finished


@pytest.mark.slow
def test_a_terminal_without_unicode_still_gets_its_tables(tmp_path):
    words = ["train", "--out", tmp_path, *flags(**TINY, per_class=4)]
    done = command(*AUDR, *words, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert done.returncode == 0 and "raw pixels" in done.stdout
