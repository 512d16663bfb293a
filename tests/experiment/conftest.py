import pytest

from tests.experiment.wells import write_experiment


@pytest.fixture
def raw(tmp_path):
    """Two groups of three wells, the second on a brighter background, with labels beside them."""
    return write_experiment(tmp_path)
