import pytest


@pytest.fixture(scope="module")
def api(lab):
    with lab.client() as client:
        yield client
