"""Run each chapter in Jupyter, alone in an empty folder, as a reader on Colab would.

`make test-alone` calls this from an environment that has only the installed package and a kernel.
"""

import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from joblib import Parallel, delayed
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

CHAPTERS = sorted((Path(__file__).parents[1] / "nbs").glob("[0-8]*.ipynb"))


def run_alone(chapter):
    notebook = nbformat.read(chapter, as_version=4)
    with TemporaryDirectory() as folder:
        private = {"AUDR_DATA": f"{folder}/data", "AUDR_CACHE": f"{folder}/cache"}
        client = NotebookClient(
            notebook, record_timing=False, extra_arguments=["--log-level=ERROR"]
        )
        return client.execute(cwd=folder, env=os.environ | private)


def passes(chapter):
    start = time.monotonic()
    try:
        run_alone(chapter)
    except CellExecutionError as error:
        print(f"{chapter.name} failed:\n{error}", flush=True)
        return False
    print(f"{chapter.name}: {time.monotonic() - start:.0f} s", flush=True)
    return True


if __name__ == "__main__":
    sys.exit(not all(Parallel(2)(map(delayed(passes), CHAPTERS))))
