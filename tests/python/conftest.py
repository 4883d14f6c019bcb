import sys

import pytest


@pytest.fixture(scope="session", autouse=True)
def quick_tracing():
    if "torch" in sys.modules:
        from bench.tracing import skip_repeated_work

        skip_repeated_work()
