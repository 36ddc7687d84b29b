"""The package, installed outside the checkout beside the newest fastcore. Needs a package index."""

import os
import site
import sys
from pathlib import Path

import pytest
from helpers import command

pytestmark = pytest.mark.slow
PROJECT = Path(__file__).parents[1]


def succeed(*words, **options):
    done = command(*words, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_when_installed(tmp_path, source):
    target = f"git+{PROJECT.as_uri()}"
    if source == "wheel":
        succeed(sys.executable, "-m", "build", "--outdir", tmp_path, PROJECT)  # by way of an sdist
        target = next(tmp_path.glob("*.whl"))
    succeed(sys.executable, "-m", "venv", tmp_path / "env")
    programs = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    succeed(programs / "python", "-m", "pip", "install", "--no-deps", target, "fastcore>=2")
    # The large libraries are borrowed from this environment, behind what was just installed.
    packages = next((tmp_path / "env").rglob("site-packages"))
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))

    where = "import audr, fastcore; print(audr.__file__, fastcore.__file__)"
    assert succeed(programs / "python", "-c", where, cwd=tmp_path).count(str(packages)) == 2
    said = succeed(programs / "audr", "demo", "--per-class", 15, "--epochs", 1, cwd=tmp_path)
    assert "multitask" in said and "Actions by task" in (
        tmp_path / "runs/demo/report.html"
    ).read_text("utf-8")
    assert (packages / "audr" / "data" / "SAMPLE_CREDITS.txt").exists()
