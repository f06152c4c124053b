import gc

import pytest


@pytest.fixture(scope="module")
def no_collections():
    """At random places, they would add finalizers' calls and the time to search pytest's heap."""
    gc.disable()
    yield
    gc.enable()
