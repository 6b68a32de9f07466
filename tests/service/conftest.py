from contextlib import ExitStack

import pytest

from tests.service.api import Api


@pytest.fixture
def start_api(database):
    with ExitStack() as stack:
        yield lambda **options: Api(stack, database, **options)


@pytest.fixture
def api(start_api):
    return start_api()
