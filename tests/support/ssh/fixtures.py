"""The command, through a private sshd."""

import pytest

from tests.support.parts import missing, need, old_python
from tests.support.ssh.bench import SshBench
from tests.support.ssh.server import Server, find_sshd


@pytest.fixture(scope="session")
def sshd(tmp_path_factory):
    need("ssh")
    find_sshd() or missing("sshd")
    server = Server(tmp_path_factory.mktemp("sshd"))
    yield server
    server.stop()


@pytest.fixture
def over_asyncssh(tmp_path, sshd):
    bench = SshBench(tmp_path, sshd)
    yield bench
    bench.close()


@pytest.fixture
def over_system_ssh(tmp_path, sshd):
    bench = SshBench(tmp_path, sshd, "system")
    yield bench
    bench.close()


@pytest.fixture
def over_system_ssh_to_python38(tmp_path, sshd):
    bench = SshBench(tmp_path, sshd, "system", old_python())
    yield bench
    bench.close()
