import pytest

import procprof
from tests.support.synthetic_capture import write_capture


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    """A scheduler and three workers, with telemetry."""
    path = tmp_path_factory.mktemp("recorded") / "capture"
    write_capture(path, workers=3)
    return path


@pytest.fixture(scope="session")
def bundled(recorded, tmp_path_factory):
    return procprof.load(recorded).bundle(tmp_path_factory.mktemp("bundled"))
