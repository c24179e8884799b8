import pytest

from tests.support.ssh.server import make_key
from tests.ui.viewer import LARGE, SMALL, viewing
from tui_bench.hosts import directory


@pytest.fixture
def remote(over_asyncssh, monkeypatch):
    monkeypatch.setattr(directory, "_transports", {})  # Each test has its own `box`.
    return over_asyncssh


def view(remote, size=SMALL, hosts=("local",)):
    remote.write_config()
    return viewing(remote, size, hosts, ssh_config=str(remote.ssh_config))


async def test_connecting_asks_for_the_host_key_and_the_passphrase_in_the_app(remote, tmp_path):
    remote.box.known_hosts.write_text("")
    remote.server.authorize(make_key(tmp_path / "locked", "open sesame"))
    remote.box.options["IdentityFile"] = f'"{tmp_path / "locked"}"'
    remote.profile("steps.where.run = 'echo my home is $(basename $HOME)'")
    async with view(remote) as viewer:
        await viewer.sees("1 to run")
        await viewer.press("H", "enter", *"box", "enter")
        await viewer.sees("Trust box?", "SHA256:")
        await viewer.press("n")
        await viewer.sees("box ✗ not connected")
        assert remote.box.known_hosts.read_text() == ""
        await viewer.press("H", "j", "j", "enter")
        await viewer.sees("Trust box?")
        await viewer.press("y")
        await viewer.sees("Log in to box")
        await viewer.press(*"open sesame")
        assert "sesame" not in viewer.text()
        await viewer.press("enter")
        await viewer.sees("box ●")
        await viewer.press("enter", "j", "l", "o")
        await viewer.sees("--profile p --host box")
        await viewer.press("r")
        await viewer.sees("on box", "my home is box-home")


async def test_a_frozen_host_freezes_nothing_and_a_lost_one_comes_back(remote):
    relay = remote.relay()
    remote("add", "--", "echo before; until [ -e go ]; do sleep 0.05; done; echo after")
    async with view(remote, hosts=("box", "local")) as viewer:
        await viewer.sees("│ before")
        relay.freeze()
        await viewer.press("enter", "p", "4", "2", "?")
        await viewer.sees("─ Keys ─")
        await viewer.press("escape")
        relay.refuses = True
        relay.drop()
        relay.thaw()
        await viewer.sees("box ✗ unreachable", "▶ running", "local ●")
        assert "when it was last reached" in viewer.app.farewell()[0]
        remote.write("go", "")
        relay.refuses = False
        await viewer.sees("│ after", "✓ done")
        assert viewer.text("#log").count("before") == 1


async def test_a_spread_sweep_is_counted_once_and_its_results_shown_together(remote):
    remote.profile(
        "matrix.n = [1, 2, 3, 4]\n[steps.s]\nrun = 'echo v {{ n }}1'\nmetrics.v = { regex = 'v (\\d+)' }"
    )
    async with view(remote, LARGE, hosts=("local", "box")) as viewer:
        await viewer.sees("4 to run", "[ ] box")
        await viewer.click("[ ] box")
        await viewer.sees("8 to run")
        await viewer.click("[ ] spread")
        await viewer.sees("--host local --host box --spread", "4 to run")
        await viewer.press("r")
        await viewer.sees("4/4", "on local", "on box")
        await viewer.press("4")
        await viewer.sees("11", "21", "31", "41", "│ box ", "│ local ", pane="#figures")
