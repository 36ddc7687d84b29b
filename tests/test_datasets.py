"""The named data sets, on small files of their own formats, and downloads from loopback."""

import hashlib
import pickle
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat
from torchvision import datasets

import audr

PIXELS = np.random.default_rng(0).integers(256, size=(10, 3, 32, 32), dtype=np.uint8)


def md5(path):
    return hashlib.md5(path.read_bytes()).hexdigest()


def write_cifar(root, kind, monkeypatch):
    """Ten images in CIFAR's format, with torchvision's checksums set to theirs."""
    folder = root / kind.base_folder
    folder.mkdir(parents=True)
    batch = {"data": PIXELS.reshape(10, -1), "fine_labels": list(range(10))}
    (folder / "batch").write_bytes(pickle.dumps(batch))
    (folder / "meta").write_bytes(pickle.dumps({"names": list("abcdefghij")}))
    for part in ("train_list", "test_list"):
        monkeypatch.setattr(kind, part, [["batch", md5(folder / "batch")]])
    monkeypatch.setattr(
        kind, "meta", {"filename": "meta", "key": "names", "md5": md5(folder / "meta")}
    )
    return folder


@pytest.mark.parametrize(
    ("name", "kind"), [("cifar10", datasets.CIFAR10), ("cifar100", datasets.CIFAR100)]
)
def test_cifar(tmp_path, monkeypatch, name, kind):
    write_cifar(tmp_path, kind, monkeypatch)
    data = audr.load_data(name, tmp_path, download=False)
    assert (data.train.images.numpy() == PIXELS).all() and data.classes == list("abcdefghij")


def test_svhn_calls_its_label_10_zero(tmp_path, monkeypatch):
    savemat(tmp_path / "s.mat", {"X": PIXELS.transpose(2, 3, 1, 0), "y": np.arange(1, 11)[:, None]})
    entry = ["unused", "s.mat", md5(tmp_path / "s.mat")]
    monkeypatch.setattr(datasets.SVHN, "split_list", {"train": entry, "test": entry})
    data = audr.load_data("svhn", tmp_path, download=False)
    assert (data.test.images.numpy() == PIXELS).all()
    assert data.test.labels.tolist() == [*range(1, 10), 0]


def test_fashion_mnist(tmp_path):
    raw, grey = tmp_path / "FashionMNIST" / "raw", PIXELS[:, :1, :28, :28]
    raw.mkdir(parents=True)
    for part in ("train", "t10k"):
        header = np.array([2051, 10, 28, 28], ">i4").tobytes()
        (raw / f"{part}-images-idx3-ubyte").write_bytes(header + grey.tobytes())
        header = np.array([2049, 10], ">i4").tobytes()
        (raw / f"{part}-labels-idx1-ubyte").write_bytes(header + bytes(range(10)))
    data = audr.load_data("fashion-mnist", tmp_path, download=False)
    assert (data.train.images.numpy() == grey).all() and data.classes[1] == "Trouser"


def test_tiny_imagenet_uses_the_first_100_classes_and_the_validation_images(tmp_path):
    folder, names = tmp_path / "tiny-imagenet-200", [f"n{900 - n}" for n in range(102)]
    (folder / "val" / "images").mkdir(parents=True)
    for number, name in enumerate(names):
        (folder / "train" / name / "images").mkdir(parents=True)
        image = Image.new("L", (64, 64), 2 * number)
        image.save(folder / "train" / name / "images" / f"{name}_0.JPEG")
        image.save(folder / "val" / "images" / f"val_{number}.JPEG")
    (folder / "wnids.txt").write_text("\r\n".join(names), "utf-8-sig")
    notes = [f"val_{number}.JPEG\t{name}\t0\t0\t9\t9\n" for number, name in enumerate(names)]
    (folder / "val" / "val_annotations.txt").write_text("".join(reversed(notes)))
    data = audr.load_data("tiny-imagenet", tmp_path)
    assert data.classes == names[:100] and data.tasks == 20
    for split in (data.train, data.test):
        assert split.images.shape == (100, 3, 64, 64)
        assert (split.images[:, 0, 0, 0] == 2 * split.labels).all()


@pytest.fixture
def served(tmp_path, monkeypatch):
    """CIFAR-10's address, moved to a server on loopback. Gives the archive that it serves."""
    folder = write_cifar(tmp_path / "server", datasets.CIFAR10, monkeypatch)
    with tarfile.open(archive := folder.parent / "cifar.tar.gz", "w:gz") as file:
        file.add(folder, folder.name)
    server = HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder.parent)
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(
        datasets.CIFAR10, "url", f"http://127.0.0.1:{server.server_port}/cifar.tar.gz"
    )
    monkeypatch.setattr(datasets.CIFAR10, "tgz_md5", md5(archive))
    yield archive
    server.shutdown()
    server.server_close()


def test_a_download_is_kept_for_next_time(served, tmp_path):
    fetched = audr.load_data("cifar10", tmp_path / "root")
    assert (
        audr.load_data("cifar10", tmp_path / "root", download=False).fingerprint()
        == fetched.fingerprint()
    )


@pytest.mark.parametrize(
    "damage", [lambda file: file.unlink(), lambda file: file.write_bytes(b"cut")]
)
def test_a_failed_download_leaves_nothing(served, tmp_path, damage):
    damage(served)
    with pytest.raises(audr.UserError, match="Could not download cifar10"):
        audr.train(tmp_path / "run", data="cifar10", root=tmp_path / "root")
    assert [path.name for path in tmp_path.iterdir()] == ["server"]


def test_missing_pretrained_weights_are_a_clear_mistake(served, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    monkeypatch.setattr("audr.models.pretrained._RESNET_URL", datasets.CIFAR10.url)
    with pytest.raises(audr.UserError, match="--no-pretrained"):
        audr.train(tmp_path / "run", backbone="resnet18-imagenet")
    assert not (tmp_path / "run").exists() and not list(tmp_path.rglob("*.safetensors"))
