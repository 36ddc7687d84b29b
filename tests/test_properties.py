"""Seeded property tests of the buffer, the task splits, kNN and the folder reader."""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from torch.nn import functional as F

import audr
from audr.data.images import ImageData, Split
from audr.data.scenarios import class_incremental, data_incremental, hold_out, thin
from audr.evaluation.knn import nearest
from audr.methods.buffer import fair_share, reservoir

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=40)
seeds, small = st.integers(0, 1000), st.integers(1, 30)
class_sizes = st.lists(st.integers(2, 20), min_size=1, max_size=12)


@seeded
@given(seeds, st.integers(0, 100), small, small)
def test_a_batched_offer_equals_one_image_at_a_time(seed, seen, offered, capacity):
    draws, expected = np.random.default_rng(seed).integers(seen + np.arange(offered) + 1), {}
    for row, draw in enumerate(draws):
        slot = seen + row if seen + row < capacity else draw
        if slot < capacity:
            expected[slot] = row
    rows, slots = reservoir(np.random.default_rng(seed), seen, offered, capacity)
    assert dict(zip(slots, rows)) == expected and len(slots) == len(expected)


@seeded
@given(seeds, small, st.lists(st.integers(1, 200), min_size=1, max_size=40))
def test_no_task_gets_much_more_of_the_buffer_than_the_newest_asked_for(seed, capacity, sizes):
    owners = {}
    for task, size in enumerate(sizes):
        tasks = [owners[slot] for slot in range(len(owners))]
        taken = fair_share(np.random.default_rng(seed), tasks, capacity, size)
        owners |= dict.fromkeys(taken, task)
        assert 1 <= len(set(taken)) == len(taken) <= size
        assert len(owners) == min(capacity, sum(sizes[: task + 1]))
        assert len(taken) == size or max(Counter(owners.values()).values()) <= len(taken) + 1


def numbered(sizes):
    labels = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    split = Split(torch.arange(len(labels)).float()[:, None], labels)
    return ImageData("numbers", split, split, [f"c{n}" for n in range(len(sizes))])


@seeded
@given(seeds, class_sizes, small)
def test_tasks_share_out_every_image_once(seed, sizes, count):
    data, count = numbered(sizes), min(count, len(sizes))
    by_class = class_incremental(data, count, "random", seed)
    for scenario in (by_class, data_incremental(data, count, seed)):
        for part in ("train", "test"):
            rows = torch.cat([getattr(task, part) for task in scenario.tasks])
            assert sorted(rows.tolist()) == list(range(sum(sizes)))
    for task in by_class.tasks:
        assert {data.classes[label] for label in data.train.labels[task.train]} == set(task.classes)
        assert abs(len(task.classes) - len(sizes) / count) < 1


@seeded
@given(class_sizes, st.floats(0.01, 0.9), st.integers(12, 100))
def test_held_out_images_are_never_trained_on(sizes, share, total):
    data = thin(hold_out(numbered(sizes), share), total)
    assert not set(data.train.images[:, 0].tolist()) & set(data.test.images[:, 0].tolist())
    assert len(data.train.labels.unique()) == len(data.test.labels.unique()) == len(sizes)
    assert len(data.train) <= total


@seeded
@given(seeds, small, small, small, st.integers(1, 300))
def test_blocked_search_finds_the_largest_cosines(seed, queries, bank, k, block):
    points = torch.randn(queries + bank, 6, generator=torch.Generator().manual_seed(seed))
    every = F.cosine_similarity(points[:queries, None], points[None, queries:], dim=2)
    cosines, rows = nearest(points[:queries], points[queries:], k, block)
    torch.testing.assert_close(cosines, every.sort(descending=True).values[:, :k])
    torch.testing.assert_close(cosines, every.gather(1, rows))


names = st.text("ab é0-9<>&'=,", min_size=1, max_size=6).map(lambda name: f"x{name}x")
clutter = st.sampled_from([".DS_Store", "._0.png", "Thumbs.db", "notes.txt", ".hidden/0.png"])


@seeded
@given(
    st.dictionaries(names, st.lists(st.sampled_from(["", "a/", "a/b/"]), max_size=4), max_size=5),
    clutter,
)
def test_every_file_is_read_once_under_its_folders_name(tree, junk):
    expected = {}
    with tempfile.TemporaryDirectory() as root:
        for name, places in ({"always": [""]} | tree).items():
            for place in places:
                Path(root, name, place).mkdir(parents=True, exist_ok=True)
                Image.new("L", (8, 8), len(expected)).save(
                    Path(root, name, place, f"{len(expected)}.png")
                )
                expected[len(expected)] = name
            Path(root, name, junk).parent.mkdir(parents=True, exist_ok=True)
            Path(root, name, junk).write_text("junk")
        data = audr.load_data(root, layout="classes")
    found = zip(data.train.images[:, 0, 0, 0].tolist(), data.train.labels)
    assert sorted((pixel, data.classes[label]) for pixel, label in found) == sorted(
        expected.items()
    )
    assert set(data.classes) == set(expected.values())
