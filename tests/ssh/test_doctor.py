import pytest

from tests.support.ssh.server import free_port
from tui_bench.agent.server.handlers.health import logind


def states(host):
    return {check["check"]: check["state"] for check in host["checks"]}


def test_each_host_is_examined_and_a_fault_says_how_to_mend_it(pair):
    broken = pair.add_host("broken")
    broken.options["Port"] = free_port()
    pair.profile('hosts.other.python = "/no/python"\nsteps.s.run = "true"')
    flags = ("--profile", "p", "--host", "box", "--host", "other", "--host", "broken")
    box, other, broken = pair.json("doctor", *flags, code=255)["hosts"]
    assert list(states(box)) == ["login", "python", "state", "disk", "gpus", "logind"]
    assert "failed" not in states(box).values()
    assert states(other) == {"login": "ok", "python": "failed"}
    assert "`python` in [hosts.other]" in other["checks"][1]["detail"]
    assert states(broken) == {"login": "failed"}


def test_a_gpu_tool_that_fails_is_a_warning(remote):
    tool = remote.box.home / "bin/nvidia-smi"
    tool.write_text("#!/bin/sh\necho 'Driver/library version mismatch' >&2\nexit 18\n")
    tool.chmod(0o755)
    assert "Driver/library version mismatch" in remote("doctor").stdout


@pytest.mark.parametrize(
    ("main", "drop_in", "kills"),
    [
        ("#KillUserProcesses=yes", "", False),
        ("KillUserProcesses=yes", "", True),
        ("KillUserProcesses=yes", "KillUserProcesses=no", False),
        ("KillUserProcesses=yes", "KillExcludeUsers=root ann", False),
        ("", "KillOnlyUsers=ann", True),
    ],
)
def test_logind_is_read_as_systemd_reads_it(tmp_path, main, drop_in, kills):
    assert logind(str(tmp_path), "ann") is None
    for folder in ("run/systemd/system", "etc/systemd/logind.conf.d"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "etc/systemd/logind.conf").write_text(f"[Login]\n{main}\n")
    (tmp_path / "etc/systemd/logind.conf.d/50-site.conf").write_text(f"[Login]\n{drop_in}\n")
    assert logind(str(tmp_path), "ann") is kills
