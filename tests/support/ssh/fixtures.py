"""Fixtures for a conftest.py to import."""

import os

import pytest

from tests.support.parts import missing, need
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
    bench = SshBench(tmp_path, sshd, "system", os.environ.get("TEST_PYTHON38") or need("python3.8"))
    yield bench
    bench.close()
