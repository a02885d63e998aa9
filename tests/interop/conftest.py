import pytest
from harness.java import Java


@pytest.fixture(scope="session")
def java():
    with Java() as jvm:
        yield jvm
        assert jvm.request("allocatedBytes") == 0


@pytest.fixture
def uri(tmp_path):
    return tmp_path / "table.lance"
