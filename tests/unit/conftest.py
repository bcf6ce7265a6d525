import pytest

from tests.tables import Files


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)
