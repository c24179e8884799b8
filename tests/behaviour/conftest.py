"""These tests hold on every kind of host, so each runs once for each way of reaching one."""

import pytest

from tests.support.ssh.fixtures import over_asyncssh, over_system_ssh_to_python38, sshd  # noqa: F401


@pytest.fixture(params=["local", "over_asyncssh", "over_system_ssh_to_python38"])
def bench(request):
    return request.getfixturevalue(request.param)
