"""These tests hold on every kind of host, so each runs once for each way of reaching one."""

import pytest


@pytest.fixture(params=["local"])
def bench(request):
    return request.getfixturevalue(request.param)
