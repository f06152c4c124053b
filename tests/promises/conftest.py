import pytest

from tests.promises.running import lay_out


@pytest.fixture(scope="session")
def sources(tmp_path_factory):
    return lay_out(tmp_path_factory.mktemp("promises"))


@pytest.fixture
def among_sources(sources, monkeypatch):
    """Sources are named by relative paths, so that no output holds a temporary one."""
    monkeypatch.chdir(sources)
