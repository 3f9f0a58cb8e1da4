import os
import shutil
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_folder():
    """The public data sets, which are not part of the repository."""
    folder = os.environ.get("CBANDIT_DATA")
    if not folder:
        pytest.skip("CBANDIT_DATA does not name a folder with the public data sets")
    return Path(folder)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    if shutil.which("redis-server") is None:
        pytest.skip("redis-server is not installed")
    from redis_server import Server  # Only these tests need the redis package.

    running = Server(tmp_path_factory.mktemp("server"))
    yield running
    running.kill()
