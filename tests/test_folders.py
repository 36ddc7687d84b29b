"""Files and folders as people really save them."""

import os
import shutil
import struct
import unicodedata
import zlib
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import TINY, weights, write_images
from PIL import Image, ImageOps

import audr
from audr.data.decode import read_image
from audr.data.pixels import Lazy
from audr.experiment.jobs import make_job

RAMP = np.linspace(30, 220, 48)
PICTURE = Image.fromarray(np.stack(np.broadcast_arrays(RAMP, RAMP[:, None], 90), 2).astype("u1"))
GREY = PICTURE.convert("L")


def gap(path, expected=PICTURE):
    expected = np.asarray(expected.convert("RGB")).transpose(2, 0, 1)
    return np.abs(read_image(path, 48).astype(int) - expected).mean()


@pytest.mark.parametrize("suffix", ["JPG", "jpeg", "png", "webp", "bmp", "TIFF", "gif", "HEIC"])
def test_every_usual_format_is_read(tmp_path, suffix):
    PICTURE.save(tmp_path / f"a.{suffix}")
    PICTURE.resize((96, 96)).save(tmp_path / f"b.{suffix}")
    images = audr.load_data(tmp_path, size=48).train.images.int()
    assert (images - torch.tensor(np.asarray(PICTURE)).permute(2, 0, 1)).abs().float().mean() < 4


@pytest.mark.parametrize(
    ("name", "saved", "seen"),
    [
        ("grey.png", GREY, GREY),
        ("deep.png", Image.fromarray(np.asarray(GREY).astype("u2") * 257), GREY),
        ("deep.tif", Image.fromarray((np.asarray(GREY).astype("u2") * 257).astype(">u2")), GREY),
        ("float.tif", Image.fromarray(np.asarray(GREY, "f4") / 255), GREY),
        ("palette.png", PICTURE.quantize(), PICTURE),
        ("print.jpg", PICTURE.convert("CMYK"), PICTURE),
        ("opaque.png", PICTURE.convert("RGBA"), PICTURE),
        ("clear.png", Image.new("RGBA", (48, 48)), Image.new("L", (48, 48), 255)),
        ("half.png", Image.new("LA", (48, 48), (0, 128)), Image.new("L", (48, 48), 127)),
    ],
)
def test_every_mode_gives_the_picture_that_a_viewer_shows(tmp_path, name, saved, seen):
    saved.save(tmp_path / name)
    assert gap(tmp_path / name, seen) < 4


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "heic"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [
        (2, ImageOps.mirror(PICTURE)),
        (3, PICTURE.rotate(180)),
        (6, PICTURE.rotate(90)),
        (8, PICTURE.rotate(-90)),
    ],
)
def test_photos_are_turned_upright(tmp_path, suffix, orientation, stored):
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored.save(tmp_path / f"a.{suffix}", exif=exif.tobytes())
    assert gap(tmp_path / f"a.{suffix}") < 4


def test_a_misnamed_file_is_read_by_its_content(tmp_path):
    PICTURE.save(tmp_path / "really-a-png.jpg", "png")
    assert gap(tmp_path / "really-a-png.jpg") == 0


def test_unreadable_files_are_named_in_one_summary_on_every_load(tmp_path, capsys):
    for name in ("good.jpg", "cut.jpg"):
        PICTURE.save(tmp_path / name, quality=100)
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "cut.jpg").read_bytes()[:900])
    (tmp_path / "empty.png").touch()
    (tmp_path / "gone.png").symlink_to("nowhere")
    for _ in range(2):
        assert len(audr.load_data(tmp_path).train) == 1
        said = capsys.readouterr().err
        assert said.count("Left out 3") == 1 and all(
            n in said for n in ("cut.jpg", "empty.png", "gone.png")
        )


def test_an_image_above_the_limit_is_refused_from_its_header(tmp_path):
    Image.new("1", (8, 8)).save(tmp_path / "huge.png")
    content = bytearray((tmp_path / "huge.png").read_bytes())
    content[16:24] = struct.pack(">II", 20_000, 13_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "huge.png").write_bytes(content)
    limit = Image.MAX_IMAGE_PIXELS
    with pytest.raises(audr.UserError, match=r"huge.png has 260 megapixels"):
        audr.load_data(tmp_path)
    assert limit == Image.MAX_IMAGE_PIXELS


@pytest.mark.filterwarnings("error")
def test_a_200_megapixel_photo_is_read(tmp_path):
    Image.new("L", (16_320, 12_240), 77).save(tmp_path / "phone.jpg")
    assert audr.load_data(tmp_path).train.images.unique().tolist() == [77]


def test_a_camera_card(tmp_path, capsys):
    for number, site in enumerate(["north", "south"]):
        card = tmp_path / site / "DCIM" / "100RECNX"
        card.mkdir(parents=True)
        Image.new("L", (8, 8), 100 * number).save(card / "IMG_0001.JPG")
        for other in ("IMG_0002.MP4", "IMG_0001.CR2", "._IMG_0001.JPG", "Thumbs.db"):
            (card / other).touch()
    write_images(tmp_path / "__MACOSX", torch.zeros(1, 1, 8, 8, dtype=torch.uint8))
    (tmp_path / "empty").mkdir()
    (tmp_path / "north" / "up").symlink_to(tmp_path)
    with pytest.raises(audr.UserError, match=r"\(north, south\).*--layout"):
        audr.load_data(tmp_path)
    capsys.readouterr()
    assert audr.load_data(tmp_path, layout="flat").train.images[:, 0, 0, 0].tolist() == [0, 100]
    assert capsys.readouterr().err == "Skipped files that are not images: 2 x .cr2, 2 x .mp4\n"


def test_task_folders_are_learnt_in_natural_order_and_printed(tmp_path, data, capsys):
    for number, name in enumerate(["task10", "task2", "task1"]):
        write_images(tmp_path / name, data.train.images[number::1000])
    run = audr.train(data=tmp_path, **TINY | {"progress": True})
    assert run.task_classes == [["task1"], ["task2"], ["task10"]]
    said = capsys.readouterr().out
    assert "task1 | task2 | task10" in said and "read as tasks" in said


def test_labels_match_by_name_however_an_accent_is_stored(tmp_path, data):
    for place in ("Train/ant", "Train/café", "val/" + unicodedata.normalize("NFD", "café")):
        write_images(tmp_path / place, data.train.images[:2])
    assert audr.load_data(tmp_path).test.labels.tolist() == [1, 1]
    write_images(tmp_path / "val" / "zebra", data.train.images[:2])
    with pytest.raises(audr.UserError, match="no training images of: zebra"):
        audr.load_data(tmp_path)


def test_class_folders_without_a_test_split_hold_a_fifth_out(photos):
    job = make_job(data=photos / "labelled", layout="classes")
    first, second = (job.prepare({}).training.scenario.data for _ in range(2))
    assert first.test.labels.bincount().tolist() == [2] * 4
    assert not set(first.test.paths) & set(first.train.paths)
    assert list(first.test.paths) == list(second.test.paths)


def test_domains_keep_their_labels_and_make_one_task_each(tmp_path, photos):
    for domain in ("summer", "winter"):
        shutil.copytree(photos / "labelled", tmp_path / domain)
    shutil.rmtree(tmp_path / "summer" / "0")
    run = audr.train(data=tmp_path, layout="domains", **TINY)
    assert run.task_classes == [["summer"], ["winter"]] and None not in run.accuracy_matrix[1]


def test_the_cache_notices_additions_and_can_be_moved_or_damaged(tmp_path, photos, monkeypatch):
    folder = shutil.copytree(photos / "digits", tmp_path / "photos")
    before, listing = audr.load_data(folder, cache=tmp_path / "a"), sorted(os.listdir(folder))
    (tmp_path / "a").rename(tmp_path / "b")
    with monkeypatch.context() as patched:
        patched.setattr("audr.data.cache.read_chunk", None)
        assert audr.load_data(folder, cache=tmp_path / "b").fingerprint() == before.fingerprint()
    for name in ("pixels.u8", "index.npy"):
        next((tmp_path / "b").glob(f"*/{name}")).write_bytes(b"damaged")
        assert torch.equal(
            audr.load_data(folder, cache=tmp_path / "b").train.images, before.train.images
        )
    assert sorted(os.listdir(folder)) == listing
    shutil.copy(photos / "clothes" / "0.png", folder / "new.png")
    assert len(audr.load_data(folder, cache=tmp_path / "b").train) == len(before.train) + 1
    with pytest.raises(audr.UserError, match="would be inside"):
        audr.load_data(folder, cache=folder / "cache")


def test_too_little_disk_is_found_before_decoding(tmp_path, photos, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    with pytest.raises(audr.UserError, match="Choose another --cache"):
        audr.load_data(photos / "digits", cache=tmp_path)


def test_a_run_inside_the_photo_folder_is_not_taken_for_photos(tmp_path, photos):
    folder = shutil.copytree(photos / "digits", tmp_path / "photos")
    audr.train(folder / "run", data=folder, **TINY)
    assert len(audr.load_data(folder).train) == 80


def test_streaming_from_the_map_trains_the_same_weights(photos, monkeypatch):
    options = TINY | {"data": photos / "labelled", "layout": "classes"}
    in_memory = audr.train(**options)
    monkeypatch.setattr("audr.data.pixels.IN_MEMORY", 0)
    assert isinstance(audr.load_data(photos / "digits").train.images, Lazy)
    streamed = audr.train(**options)
    assert weights(streamed.folder) == weights(in_memory.folder)
    assert streamed.pixels == in_memory.pixels


@pytest.mark.slow
def test_worker_processes_decode_in_order(tmp_path, data):
    write_images(tmp_path, data.train.images[:5000])
    assert torch.equal(audr.load_data(tmp_path).train.images, data.train.images[:5000])


def test_a_wrapper_folder_changes_nothing_and_one_class_is_refused(tmp_path, photos):
    shutil.copytree(photos / "labelled", tmp_path / "a" / "unzipped")
    assert audr.load_data(tmp_path / "a", layout="classes").classes == ["0", "1", "bag", "trouser"]
    shutil.copytree(photos / "digits", tmp_path / "b" / "only")
    with pytest.raises(audr.UserError, match="has one class"):
        audr.train(data=tmp_path / "b", layout="classes")


def test_domains_are_never_taken_for_classes(tmp_path, photos):
    for place in ("day/train", "day/test", "night/train", "night/test"):
        shutil.copytree(photos / "labelled", tmp_path / place)
    assert audr.load_data(tmp_path, layout="classes").classes == ["0", "1", "bag", "trouser"]


@pytest.mark.parametrize("name", ["sample", "mnist"])
def test_a_folder_that_has_a_data_sets_name_is_still_that_folder(
    tmp_path, photos, monkeypatch, name
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(photos / "digits", name)
    assert len(make_job(data=name, download=False).load({}).train) == 80
    assert len(make_job().load({}).train) == 8000
