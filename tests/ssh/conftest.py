import pytest


@pytest.fixture(params=["over_asyncssh", "over_system_ssh"])
def either(request):
    """For what the two carriers do each in their own way."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def remote(over_system_ssh):
    """For what lies above the carrier. The system's ssh starts faster."""
    return over_system_ssh


@pytest.fixture
def pair(remote):
    """The hosts `box` and `other`, whose jobs run in their homes. Tests give --host themselves."""
    remote.other = remote.add_host("other")
    remote.host_flags, remote.plan_flags = [], []
    return remote
