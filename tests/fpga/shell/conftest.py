from contextlib import ExitStack

import pytest

from tests.fpga.shell.rig import Rig


@pytest.fixture
def rig():
    """Makes a Rig of a width. Afterwards it must have given its cores only whole packets."""
    with ExitStack() as rigs:
        yield lambda width=512: rigs.enter_context(Rig(width))
