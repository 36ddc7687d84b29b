"""What must hold across the notebooks and the package that they export."""

import ast
import json
import re
import shlex
from pathlib import Path

import pytest
from execnb.nbio import read_nb
from execnb.shell import CaptureShell
from helpers import TINY, tiny_data
from links import broken

import audr
from audr.experiment.parser import COMMANDS, parse
from audr.experiment.presets import choose_settings
from audr.experiment.runs import RESULT_KEYS
from audr.training.settings import FIELDS

PROJECT = Path(__file__).parents[1]
NOTEBOOKS = sorted((PROJECT / "nbs").glob("*.ipynb"))
PARTS = {folder.name for folder in (PROJECT / "audr").iterdir() if folder.is_dir()}
BY_PART = rf"from audr\.({'|'.join(PARTS)}) import (\w+)"
RESULT_PAGES = [file for file in NOTEBOOKS if re.match("9|index", file.name)]


def text_of(notebook, kind):
    cells = json.loads(notebook.read_text(encoding="utf-8"))["cells"]
    return "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == kind)


def test_each_notebook_is_under_500_kb():
    assert [file.name for file in NOTEBOOKS if file.stat().st_size >= 500_000] == []


def test_a_chapter_imports_only_from_earlier_ones():
    earlier = set()
    for file in NOTEBOOKS:
        code = re.sub(r"if TYPE_CHECKING:(\n    .+)+", "", text_of(file, "code"))
        if exported := re.search(r"#\| default_exp (\S+)", code):
            imported = set(re.findall(r"^\s*(?:from|import) audr\.([\w.]+)", code, re.MULTILINE))
            imported |= {f"{part}.{name}" for part, name in re.findall(BY_PART, code)}
            assert imported - PARTS <= earlier, file.name
            earlier.add(exported[1])
    assert len(earlier) > 100


def test_every_setting_is_read_somewhere():
    read = set()
    for file in (PROJECT / "audr").rglob("*.py"):
        if file.name not in ("presets.py", "paper.py", "_modidx.py"):
            nodes = ast.walk(ast.parse(file.read_text(encoding="utf-8")))
            read |= {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    assert set(FIELDS) - read == set()


def test_the_reference_has_every_result_key():
    assert set(audr.train(data=tiny_data(), **TINY).results) == set(RESULT_KEYS)


def test_every_printed_command_is_one_that_audr_takes():
    prose = "\n".join(text_of(file, "markdown") for file in NOTEBOOKS).replace("\\\n", "")
    whole_lines = re.findall(r"^(?:python -m )?audr (.+)", prose, re.MULTILINE)
    inline = re.findall(r"`audr (\w+ [^`]*--(?:out|data) [^`]*)`", prose)
    seen = set()
    for line in whole_lines + inline:
        command, options = parse(shlex.split(line, comments=True))
        choose_settings(**{name: value for name, value in options.items() if name in FIELDS})
        seen.add(command)
    assert set(COMMANDS) - seen <= {"list", "undo", "cache", "report"}


@pytest.mark.parametrize("page", RESULT_PAGES, ids=lambda file: file.stem)
def test_a_results_page_shows_what_the_files_now_say(page, monkeypatch):
    def tables(notebook):
        found = [out.get("data", {}) for cell in notebook.cells for out in cell.get("outputs", [])]
        return [
            "".join(d[kind]) for d in found for kind in ("text/html", "text/markdown") if kind in d
        ]

    monkeypatch.chdir(page.parent)
    again = read_nb(page)
    CaptureShell().run_all(again, exc_stop=True)
    assert tables(read_nb(page)) == tables(again)


def test_the_link_check_finds_missing_pages_and_anchors(tmp_path):
    links = ["b.html#here", "b.html#gone", "c.html", "#top", "https://example.org/c.html"]
    (tmp_path / "a.html").write_text("".join(f'<a id="top" href="{to}">' for to in links))
    (tmp_path / "b.html").write_text('<h2 id="here">')
    assert [line.split()[-1] for line in broken(tmp_path)] == ["b.html#gone", "c.html"]
