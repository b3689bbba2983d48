"""Settings and fixtures for all the tests."""

import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

SHARED = Path(os.environ.get("SENSIMNET_SHARED", Path(__file__).resolve().parents[2] / "shared"))

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Spare the garbage collector from going over every library and test again and again."""
    gc.freeze()
    gc.set_threshold(10_000)


@pytest.fixture(scope="session")
def real_data():
    """Give the path of a published data file, or skip the test where the file is absent."""

    def find(name):
        path = SHARED / "data" / name
        if not path.exists():
            pytest.skip(f"needs data/{name}, which is not shipped (see benchmarks/DATA.md)")
        return path

    return find
