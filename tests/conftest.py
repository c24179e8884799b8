import pytest
from hypothesis import settings

from tests.support.bench import Bench

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def local(tmp_path):
    """The command, on this machine."""
    bench = Bench(tmp_path)
    yield bench
    bench.close()
