import pytest

from tests.support.gpus import driving
from tests.support.gpus.nvidia import Nvidia
from tests.support.gpus.tools import Tools


@pytest.fixture
def nvidia(tmp_path):
    return Nvidia.build(tmp_path / "nvidia", count=2)


@pytest.fixture
def tools(tmp_path):
    return Tools(tmp_path / "tools")


@pytest.fixture
def monitor_of():
    monitors = []

    def start(env, *command):
        monitors.append(driving.start(env, *command))
        return monitors[-1]

    yield start
    for monitor in monitors:
        monitor.close()
