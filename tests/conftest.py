import os
from pathlib import Path

import pytest

import pages


@pytest.fixture
def data():
    """The folder of real data, which is not part of the project."""
    if not os.environ.get("PRWB_DATA"):
        pytest.skip("PRWB_DATA is not set")
    return Path(os.environ["PRWB_DATA"])


@pytest.fixture(scope="session")
def reports(tmp_path_factory):
    """A folder with the results of each of `pages.KINDS`."""
    folder = tmp_path_factory.mktemp("reports")
    pages.write_all(folder)
    return folder
