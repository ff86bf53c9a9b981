import pytest
from support.thresholds import lowered_thresholds


@pytest.fixture
def small_scale():
    """A few hundred events then bring about all that millions would."""
    with lowered_thresholds():
        yield
