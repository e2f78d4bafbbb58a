import pytest

from rankfill.methods.registry import METHODS
from tests.contract.support import CONTAINERS


@pytest.fixture(params=METHODS)
def name(request):
    """Each method's name in turn."""
    return request.param


@pytest.fixture(params=CONTAINERS)
def contain(request):
    """Each way of putting an array with NaN into a container in turn."""
    return CONTAINERS[request.param]
