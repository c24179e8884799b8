import pytest

from tests.support.engine import Queue


@pytest.fixture
def queue(tmp_path):
    queue = Queue(tmp_path)
    yield queue
    queue.store.close()
