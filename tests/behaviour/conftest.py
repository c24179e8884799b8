"""These tests hold on every kind of host, so each runs once for each way of reaching one."""

import pytest


@pytest.fixture(params=["local", "over_asyncssh", "over_system_ssh_to_python38", "cluster"])
def bench(request):
    return request.getfixturevalue(request.param)
