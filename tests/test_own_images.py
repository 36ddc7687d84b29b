"""Updating, embedding, predicting and exporting."""

import csv
import os
import shutil
from collections import Counter

import numpy as np
import onnxruntime
import pytest
import torch
from helpers import TINY, measures, weights, write_images
from PIL import Image

import audr
from audr.experiment.cli import main
from audr.models.backbones import small

QUIET = {"device": "cpu", "progress": False}


@pytest.fixture(scope="module")
def trained(tmp_path_factory, photos):
    return audr.train(
        tmp_path_factory.mktemp("run"), data=photos / "digits", method="audr+cassle", **TINY
    )


@pytest.fixture
def run(trained, tmp_path):
    return audr.Run(shutil.copytree(trained.folder, tmp_path / "run"))


def test_an_update_equals_a_second_task_and_undo_restores_every_file(run, photos, tmp_path, capsys):
    for number, name in enumerate(["digits", "clothes"]):
        shutil.copytree(photos / name, tmp_path / "both" / f"task{number}")
    at_once = audr.train(data=tmp_path / "both", method="audr+cassle", **TINY)
    before = {file.name: file.read_bytes() for file in run.folder.iterdir() if file.name[0] != "."}

    words = [
        "update",
        run.folder,
        tmp_path / "both",
        "--labels",
        photos / "labelled",
        "--device",
        "cpu",
    ]
    assert main(list(map(str, words))) == 0
    said = capsys.readouterr().out
    assert "80 new image(s), 80 skipped" in said and "before update 1" in said
    assert weights(run.folder) == weights(at_once.folder)
    scores = audr.Run(run.folder).updates[0]["labelled"]
    assert scores["trained"]["per_class"] == audr.evaluate(run, photos / "labelled").per_class

    assert main(["undo", str(run.folder)]) == 0
    assert before == {name: (run.folder / name).read_bytes() for name in before}
    assert main(["undo", str(run.folder)]) == 2
    assert audr.update(run, photos / "clothes", **QUIET).updates[0]["images"] == 80


def test_a_stopped_update_leaves_the_run_alone_and_resumes(run, photos, tmp_path):
    whole = audr.update(
        shutil.copytree(run.folder, tmp_path / "whole"), photos / "clothes", **QUIET
    )
    before = weights(run.folder)
    for _ in range(2):
        assert (
            main(["update", str(run.folder), str(photos / "clothes"), "--max-minutes", "1e-6"])
            == 75
        )
    assert weights(run.folder) == before
    assert torch.load(run.folder / "updating" / "checkpoint.pt")["learner"]["place"][2] == 2
    assert measures(audr.update(run, photos / "clothes", **QUIET)) == measures(whole)
    assert weights(run.folder) == weights(whole.folder)


@pytest.mark.parametrize("failing", range(0, 14, 2))
def test_a_full_disk_at_any_write_of_an_update_loses_nothing(run, data, monkeypatch, failing):
    before, writes, real = weights(run.folder), iter(range(99)), os.fsync

    def fsync(descriptor):
        if next(writes) >= failing:
            raise OSError(28, "No space left on device")
        real(descriptor)

    with monkeypatch.context() as patched, pytest.raises(audr.UserError, match="No space left"):
        patched.setattr(os, "fsync", fsync)
        audr.update(run, data.test.images[:20], **QUIET)
    assert weights(run.folder) == before and audr.Run(run.folder).updates == []
    assert len(audr.update(run, data.test.images[:20], **QUIET).updates) == 1


@pytest.mark.slow
def test_36_uneven_updates_keep_to_their_budget_and_share_the_buffer(data):
    options = TINY | {"buffer_size": 148, "max_steps": 5, "method": "replay+cassle"}
    run, sizes = audr.train(data=data.train.images[:300], **options), []
    for number in range(1, 37):
        count = {9: 100_000, 20: 2}.get(number, [300, 7, 3000][number % 3])
        frames = data.train.images[200 * number].repeat(count, 1, 1, 1)  # one scene, and a counter
        frames[:, 0, 0, :4] = (
            torch.arange(1, count + 1, dtype=torch.int32).view(torch.uint8).view(-1, 4)
        )
        run = audr.update(run, frames, **QUIET)
        assert run.updates[-1]["images"] == count and 1 <= run.updates[-1]["steps"] <= 5
        sizes.append((run.folder / "checkpoint.pt").stat().st_size)
    state = torch.load(run.folder / "checkpoint.pt")["learner"]["state"]
    shares = Counter(state["methods.0._extra_state"]["values"]["tasks"])
    assert shares.pop(20) == 2 and len(shares) == 36 and set(shares.values()) <= {4, 5}
    assert sizes[-1] < 1.05 * sizes[0] and len(list((run.folder / "undo").iterdir())) == 3


@pytest.mark.slow
def test_embed_eval_training_and_exports_prepare_pixels_alike(tmp_path, data):
    shades = torch.tensor([1, 0.6, 0.3]).view(3, 1, 1)
    for name, start in {"digit": 0, "shoe": 7000}.items():
        wide = torch.nn.functional.interpolate(
            data.train.images[start : start + 10] * shades, (70, 95)
        )
        write_images(tmp_path / "photos" / name, wide.byte())
    options = TINY | {
        "image_size": 40,
        "precision": "fp32",
        "preset": "photos",
        "pretrained": False,
    }
    run = audr.train(data=tmp_path / "photos", layout="flat", **options)
    for name in ("e.onnx", "e.safetensors"):
        assert main(["export", str(run.folder), "--out", str(tmp_path / name)]) == 0
    assert (
        main(
            [
                "embed",
                str(tmp_path / "e.safetensors"),
                str(tmp_path / "photos"),
                "--out",
                str(tmp_path / "e.npz"),
            ]
        )
        == 0
    )

    saved = np.load(tmp_path / "e.npz")
    assert saved["paths"][:2].tolist() == ["digit/0.png", "digit/1.png"]
    assert saved["encoder_id"] == run.encoder().identity()
    full_size = np.stack([Image.open(tmp_path / "photos" / p) for p in saved["paths"]]).transpose(
        0, 3, 1, 2
    )
    [by_onnx] = onnxruntime.InferenceSession(tmp_path / "e.onnx").run(None, {"images": full_size})
    as_trained = audr.load_data(tmp_path / "photos", size=40, layout="flat").train.images
    for other in (by_onnx, run.encoder()(torch.tensor(full_size)), run.encoder()(as_trained)):
        gaps = np.linalg.norm(np.asarray(other) - saved["embeddings"], axis=1)
        assert (gaps < 0.01 * np.linalg.norm(saved["embeddings"], axis=1)).all()

    middle = as_trained[0, 0, 20].numpy().tobytes()
    assert middle in (run.folder / "checkpoint.pt").read_bytes()
    for name in ("e.onnx", "e.safetensors"):
        content = (tmp_path / name).read_bytes()
        assert middle not in content and os.path.dirname(audr.__file__).encode() not in content


def test_predict_writes_names_as_text(run, photos, tmp_path):
    labels = shutil.copytree(photos / "labelled", tmp_path / "labels")
    (labels / "bag").rename(labels / '=cmd(), "é"')
    words = [
        "predict",
        run.folder,
        photos / "labelled",
        "--labels",
        labels,
        "--k",
        1,
        "--out",
        tmp_path / "p.csv",
    ]
    assert main(list(map(str, words))) == 0
    with open(tmp_path / "p.csv", encoding="utf-8-sig", newline="") as file:
        rows = {row["path"]: row for row in csv.DictReader(file)}
    assert len(rows) == 40 and rows["bag/3.png"]["label"] == '\'=cmd(), "é"'
    assert list(rows["1/3.png"].values()) == ["1/3.png", "1", "1.0", "1/3.png", "0.0"]


def test_eval_cross_validates_a_few_labels(run, photos):
    found = audr.evaluate(run, photos / "labelled", probe=True)
    vectors = torch.tensor(audr.embed(run, photos / "labelled", precision="auto").embeddings)
    unit, labels = torch.nn.functional.normalize(vectors), torch.arange(40) // 10
    cosines, rows = (unit @ unit.T).fill_diagonal_(-9).topk(6)
    votes = torch.zeros(40, 4).scatter_add(1, labels[rows], (cosines / 0.1).exp())
    assert found.k == 6 and found.majority_accuracy == 25 and found.probe_accuracy > 50
    assert found.balanced_accuracy == pytest.approx(
        100 * (votes.argmax(1) == labels).float().mean()
    )


@pytest.mark.parametrize("name", ["torchvision/mobilenet_v3_small", "timm/test_vit"])
def test_library_backbones_train_and_load_again(data, name):
    images = data.train.images[:16]
    run = audr.train(
        data=images, backbone=name, pretrained=False, image_size=37, **TINY | {"epochs": 1}
    )
    start = audr.load_encoder(run.folder / "untrained.safetensors")
    assert (
        run.encoder()(images).shape == start(images).shape
        and run.encoder().identity() != start.identity()
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("embed {run} {photos}/digits --out {run}/results.json", "must be a .npz"),
        ("export {run} --out encoder.pt", ".safetensors or .onnx"),
        ("eval {run} --data {photos}/digits", "in no class folder"),
        ("update {photos} {photos}/digits", "is not a run"),
        ("sample --out {photos}", "not empty"),
    ],
)
def test_mistakes(trained, photos, capsys, words, message):
    assert main(words.format(run=trained.folder, photos=photos).split()) == 2
    assert message in capsys.readouterr().err


def test_a_pretrained_backbone_gets_the_photos_preset_and_keeps_its_statistics(data, monkeypatch):
    monkeypatch.setattr("audr.models.pretrained._torchvision", lambda *_: small(1))
    run = audr.train(
        data=data.train.images[:32], backbone="torchvision/resnet18", image_size=28, **TINY
    )
    audr.update(run, data.train.images[32:64], **QUIET)
    start, end = (
        audr.load_encoder(run.folder / f"{n}.safetensors") for n in ("untrained", "encoder")
    )
    assert run.settings["preset"] == "photos" and start.identity() != end.identity()
    assert all(map(torch.equal, start.buffers(), end.buffers()))


def test_examples_and_held_out_images_are_never_trained_on(run, photos, tmp_path):
    for name in ("clothes", "labelled"):
        shutil.copytree(photos / name, tmp_path / "all" / name)
    labels = tmp_path / "all" / "labelled"
    assert audr.update(run, tmp_path / "all", labels=labels, **QUIET).updates[0]["images"] == 80
    fresh = audr.train(data=tmp_path / "all", layout="flat", labels=labels, **TINY)
    assert len(np.load(fresh.folder / "seen.npy")) == 80
    by_class = audr.train(data=labels, layout="classes", **TINY)
    assert audr.update(by_class, labels, **QUIET).updates == []
