"""`compare` and `reproduce`."""

import csv

import pytest
import torch
from helpers import TINY, flags, tiny_data, weights, write_images

import audr
from audr.experiment.cli import main
from audr.experiment.paper import ITEMS

ONE_STEP = TINY | {"epochs": 1}


@pytest.mark.slow
def test_named_variants_from_the_command_line(tmp_path, capsys):
    words = ["compare", "--out", str(tmp_path), "--methods", "finetune", "--seeds", "0,1"]
    words += ["--variant", "long:method=lump,epochs=3", "--against", "long"]
    assert main(words + flags(**TINY, per_class=2)) == 0
    said = capsys.readouterr().out
    assert "Minus long" in said and "long and finetune differ in: number of steps" in said
    alone = audr.train(method="lump", seed=1, per_class=2, **TINY | {"epochs": 3})
    assert weights(tmp_path / "long" / "seed1") == weights(alone.folder)


def test_tuning_never_sees_the_test_images(tmp_path):
    data, grid = tiny_data(10), {"learning_rate": [1e-6, 1e-2]}
    noise = torch.randint_like(data.test.images, 256)
    other = audr.ImageData(
        "sample", data.train, audr.Split(noise, data.test.labels), data.classes, 2
    )
    found = [
        audr.compare(methods=["lump"], seeds=[0], grid=grid, data=d, **TINY) for d in (data, other)
    ]
    assert list(found[0].runs) == list(found[1].runs) and len(found[0].runs) == 1
    scores = [[run.accuracy_matrix for [run] in each.tuning.runs.values()] for each in found]
    assert scores[0] == scores[1]


def test_an_unfinished_comparison_is_flagged_and_resumes(tmp_path):
    options = TINY | {"methods": "finetune,lump", "seeds": 0, "data": tiny_data()}
    stopped = audr.compare(tmp_path, max_minutes=1e-6, **options)
    assert stopped.flags() == ["finetune, seed 0, is unfinished.", "lump, seed 0, is unfinished."]
    assert not audr.compare(tmp_path, **options).flags()
    options |= {"methods": "der", "class_order": "random", "per_class": 3}
    [flag] = audr.compare(tmp_path, **options).flags()
    assert "differ in: data, class order or tasks" in flag


def test_a_mistake_in_the_last_variant_stops_everything_before_it_starts(tmp_path):
    with pytest.raises(audr.UserError, match="too few for 99 tasks"):
        audr.compare(tmp_path / "out", methods=["lump"], variants={"bad": {"tasks": 99}})
    assert not (tmp_path / "out").exists()


def test_a_failed_run_gives_exit_code_1_and_spares_the_others(tmp_path, capsys):
    words = ["compare", "--out", str(tmp_path), "--methods", "finetune", "--seeds", "0"]
    words += ["--variant", "wild:method=finetune,optimiser=sgd,learning_rate=1e30"]
    assert main(words + flags(**TINY, per_class=4)) == 1
    assert "wild, seed 0, failed: Training diverged" in capsys.readouterr().out
    assert audr.Run(tmp_path / "finetune" / "seed0").finished


@pytest.fixture(scope="module")
def root(tmp_path_factory, data):
    """Stand-ins for CIFAR-10 (colour, 16 px) and MNIST (grey); the other data sets are missing."""
    root = tmp_path_factory.mktemp("root")
    dye = torch.tensor([1, 0.5, 0.2]).view(3, 1, 1)
    for label in range(10):
        for part, split in {"train": data.train, "test": data.test}.items():
            digits, clothes = (split.images[split.labels == label + shift][:3] for shift in (0, 10))
            write_images(root / "mnist" / part / str(label), digits)
            write_images(
                root / "cifar10" / part / str(label), (clothes[..., 6:22, 6:22] * dye).byte()
            )
    return root


@pytest.mark.slow
@pytest.mark.parametrize("item", ITEMS)
def test_every_item_runs_through(item, root):
    out = root / "out"  # shared, as the items share runs
    before = {file: file.stat().st_mtime_ns for file in out.rglob("results.json")}
    assert (
        main(["reproduce", item, "--out", str(out), "--seeds", "0", *flags(**ONE_STEP, root=root)])
        == 0
    )
    assert all(file.stat().st_mtime_ns == written for file, written in before.items())

    rows = list(csv.DictReader((out / f"{item}.csv").read_text().splitlines()))
    assert len(rows) == len(ITEMS[item].rows)
    for row, wanted in zip(rows, ITEMS[item].rows):
        assert row["runs"] == ("1 seed(s)" if wanted.data == "cifar10" else "no data")
        for measure, figure in wanted.paper.items():
            assert float(row[f"{measure} (paper)"]) == figure.mean
        if wanted.data == "cifar10":
            run = audr.Run(out / "cifar10" / row["variant"] / "seed0")
            assert wanted.settings.items() <= run.settings.items()
            if item == "table2":
                expected = audr.evaluate(run, root / "mnist", k=20).all_class_accuracy
                assert (
                    float(row["mnist"]) == pytest.approx(expected, abs=1e-3)
                    and row["svhn"] == "no data"
                )
            else:
                assert float(row["accuracy"]) == pytest.approx(run.accuracy, abs=1e-3)
    assert (
        "as published" in (out / f"{item}.md").read_text()
        and r"\hline" in (out / f"{item}.tex").read_text()
    )
    assert (out / f"{item}.png").exists() == (item in ("figure3", "figure5"))


def test_the_cassle_preset_runs():
    narrow = {"projector_width": 32, "predictor_width": 32, "backbone": "small"}
    run = audr.train(preset="cassle", data=tiny_data(), **TINY | narrow)
    assert (
        len(run.accuracy_matrix) == 5
        and run.probe_accuracy > 5
        and "cassle_loss" in run.metrics[-1]
    )


def test_without_labels_variants_are_compared_on_what_can_be_measured(photos):
    options = {"data": photos / "digits", "labels": photos / "labelled", "seeds": [0, 1]}
    comparison = audr.compare(methods="finetune,lump", **options, **ONE_STEP)
    table, runs = comparison.table(), comparison["lump"]
    row = dict(zip(table.headings, table.rows[1]))
    ranks = [run.label_free[-1]["effective_rank"] for run in runs]
    assert row["variant"] == "lump" and row["effective rank"].mean == pytest.approx(sum(ranks) / 2)
    assert "accuracy" not in row and len(comparison.paired("lump", "labelled")) == 2
