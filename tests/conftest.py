import os
import tempfile

import pytest
from helpers import write_images

from audr.data.images import sample


def pytest_configure():
    """No test reads or writes the user's own data sets or cache."""
    pytest.scratch = tempfile.TemporaryDirectory()
    os.environ["AUDR_DATA"] = os.path.join(pytest.scratch.name, "data")
    os.environ["AUDR_CACHE"] = os.path.join(pytest.scratch.name, "cache")


@pytest.fixture(scope="session")
def data():
    return sample()


@pytest.fixture(scope="session")
def photos(tmp_path_factory, data):
    """Read-only folders: `digits/` and `clothes/` of 80 images, and `labelled/` with 4 x 10."""
    root = tmp_path_factory.mktemp("photos")
    write_images(root / "digits", data.train.images[:4000:50])
    write_images(root / "clothes", data.train.images[4000::50])
    for label in (0, 1, 11, 18):
        images = data.test.images[data.test.labels == label][:10]
        write_images(root / "labelled" / data.classes[label], images)
    return root
