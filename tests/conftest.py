import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_folder():
    """The public data sets, which are not part of the repository."""
    folder = os.environ.get("CBANDIT_DATA")
    if not folder:
        pytest.skip("CBANDIT_DATA does not name a folder with the public data sets")
    return Path(folder)
