import sys

import pytest
from support import ROOT, serving


@pytest.fixture(scope="session")
def address(detector):
    with serving(sys.executable, "app.py", cwd=ROOT) as address:
        yield address
