"""Run folders as format 1 wrote them. Every later version must open and continue them.

Never write `format1/` again: when a test here fails, the code needs a migration.
"""

import json
import shutil
from pathlib import Path

import pytest
import torch

import audr

STORED = Path(__file__).parent / "format1"
# The settings of each folder, and what its encoder made of the sample's first two test images
NOTES = json.loads((STORED / "notes.json").read_text())


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(STORED, tmp_path / "format1")


def assert_encodes_as_it_did(source, data):
    features = audr.load_encoder(source)(data.test.images[:2])
    torch.testing.assert_close(features, torch.tensor(NOTES["features"]), atol=1e-3, rtol=1e-3)


def test_a_finished_run_opens_whole(stored, data):
    folder = stored / "finished"
    written = json.loads((folder / "results.json").read_text())
    run = audr.train(folder, **NOTES["finished"])  # recognises it, and trains nothing
    assert all(run.results[key] == written[key] for key in written.keys() - {"format"})
    assert run.metrics[-1]["step"] == run.steps == 6
    assert "Actions by task" in audr.report(folder).html
    assert_encodes_as_it_did(folder, data)


def test_its_export_opens(stored, data):
    assert_encodes_as_it_did(stored / "finished" / "encoder.safetensors", data)
    assert_encodes_as_it_did(audr.export(stored / "finished", stored / "again.safetensors"), data)


def test_a_finished_run_learns_more_and_takes_it_back(stored, photos, data):
    folder = stored / "finished"
    before = audr.Run(folder).encoder().identity()
    run = audr.update(folder, photos / "clothes", progress=False)
    assert run.steps > 6 and run.encoder().identity() != before
    assert run.updates[0]["skipped"] > 0  # it still knows which images it has seen
    assert audr.undo(folder).steps == 6
    assert_encodes_as_it_did(folder, data)


def test_an_unfinished_run_goes_on_from_where_it_stopped(stored, capsys):
    folder = stored / "unfinished"
    assert not audr.Run(folder).finished
    run = audr.train(folder, **NOTES["unfinished"] | {"progress": True})
    assert "resuming at step 4 of 6" in capsys.readouterr().out
    assert run.steps == 6 and run.accuracy_matrix[0] == NOTES["first_row"]
    assert [sum(counts) for counts in run.action_counts] == NOTES["actions_taken"]
