"""Getting in: the configuration, host keys and secrets."""

import shutil
import subprocess

import pytest

from tests.support.bench import eventually
from tests.support.ssh.second_factor import CODE, second_factor_server
from tests.support.ssh.server import free_port, make_key
from tests.support.ssh.terminal import Terminal
from tui_bench.hosts.ssh import advice

FALLBACK = "using the system's ssh"


def test_include_and_proxy_jump_are_honoured(either):
    gate = either.add_host("gate")
    relay = either.relay(gate)
    either.accounts.remove(gate)
    (either.root / "included").write_text(gate.entry())
    either.preamble = f'Include "{either.root}/included"\n'
    either.box.options["ProxyJump"] = "gate"
    assert either("status").stderr == ""
    assert relay.connections == 1


def test_the_configuration_in_the_home_is_the_default(either):
    home = either.root / "laptop"
    (home / ".ssh").mkdir(parents=True)
    either.ssh_config = home / ".ssh/config"
    del either.env["TUI_BENCH_SSH_CONFIG"]
    assert either("status", env={"HOME": str(home)}).stderr == ""
    assert either.box.state.exists()


@pytest.mark.parametrize(
    ("option", "value"),
    [("ControlPath", "/nowhere/%C"), ("StrictHostKeyChecking", "no")],
)
def test_what_asyncssh_cannot_honour_goes_to_the_system_ssh(over_asyncssh, option, value):
    over_asyncssh.box.options[option] = value
    assert FALLBACK in over_asyncssh("status").stderr


def test_a_proxy_command_that_needs_a_shell_gets_one(over_asyncssh):
    over_asyncssh.box.options["ProxyCommand"] = "bash -c 'exec 3<>/dev/tcp/%h/%p; cat <&3 & cat >&3' | cat"
    assert "ProxyCommand needs a shell" in over_asyncssh("status").stderr
    assert over_asyncssh.box.state.exists()


def test_a_host_that_asyncssh_reads_differently_goes_to_the_system_ssh(over_asyncssh):
    # The wrapper stands for /etc/ssh/ssh_config, which only OpenSSH reads.
    wrapper = over_asyncssh.root / "bin/ssh"
    wrapper.parent.mkdir()
    wrapper.write_text(f'#!/bin/sh\nexec "{shutil.which("ssh")}" -o Port={over_asyncssh.server.port} "$@"\n')
    wrapper.chmod(0o755)
    over_asyncssh.box.options["Port"] = free_port()
    said = over_asyncssh("status", env={"PATH": f"{wrapper.parent}:{over_asyncssh.env['PATH']}"}).stderr
    assert "it finds another Port than OpenSSH does" in said


def test_a_comment_may_follow_an_option(over_asyncssh):
    over_asyncssh.box.options["Compression"] = "no # a comment"
    assert over_asyncssh("status").stderr == ""


def test_a_configuration_that_only_openssh_parses_still_logs_in(over_asyncssh):
    over_asyncssh.box.options["ConnectTimeout"] = "1m"
    over_asyncssh("status")
    assert over_asyncssh.box.state.exists()


def test_an_unknown_key_is_refused_with_no_terminal(either):
    either.box.known_hosts.unlink()
    assert "host key of box is not known" in either("status", code=255).stderr
    assert not either.box.known_hosts.exists()
    assert not either.box.state.exists()


def test_an_unknown_key_is_asked_about_on_a_terminal(either):
    # OpenSSH itself would glue the key to a last line that has no end.
    either.box.known_hosts.write_text("# mine" + "\n" * (either.env["TUI_BENCH_SSH"] == "system"))
    for answer, code in (("no", 255), ("yes", 0)):
        terminal = Terminal(either, "status")
        terminal.answer("(yes/no)", answer)
        assert terminal.finish()[0] == code
        assert "SHA256:" in terminal.shown
    either("status", "--ssh", "system")


@pytest.mark.parametrize("checking", ["ask", "no"])
def test_a_changed_key_is_always_refused(either, checking):
    either.box.options["StrictHostKeyChecking"] = checking
    either.box.known_hosts.write_text(f"box {make_key(either.root / 'impostor')}")
    terminal = Terminal(either, "status")
    code, said = terminal.finish()
    assert (code, terminal.shown) == (255, "")
    assert "has changed" in said
    assert f"ssh-keygen -f '{either.box.known_hosts}' -R 'box'" in said


def test_keeping_no_known_hosts_is_never_silent(over_asyncssh):
    options = over_asyncssh.box.options
    options["UserKnownHostsFile"] = "none"
    said = over_asyncssh("status", code=255).stderr
    assert "is not known" in said
    assert FALLBACK in said  # asyncssh would use the usual file instead.
    options.update(UserKnownHostsFile="/dev/null", StrictHostKeyChecking="no")
    assert "a changed key would go unseen" in over_asyncssh("status").stderr


def test_an_encrypted_key_is_unlocked_on_a_terminal_or_by_the_agent(either, tmp_path_factory):
    key = either.root / "locked"
    either.server.authorize(make_key(key, "open sesame"))
    either.box.options["IdentityFile"] = f'"{key}"'
    assert "ssh-add" in either("status", code=255).stderr

    terminal = Terminal(either, "status")
    terminal.answer("Enter passphrase", "open sesame")
    assert terminal.finish()[0] == 0
    assert "sesame" not in terminal.shown

    socket = tmp_path_factory.mktemp("a") / "s"
    del either.box.options["IdentityAgent"]
    either.env["SSH_AUTH_SOCK"] = str(socket)
    subprocess.run(
        ["ssh-keygen", "-qp", "-P", "open sesame", "-N", "", "-f", shutil.copy(key, f"{key}2")], check=True
    )
    with subprocess.Popen(["ssh-agent", "-D", "-a", socket], stdout=subprocess.DEVNULL) as agent:
        try:
            eventually(socket.exists)
            subprocess.run(["ssh-add", "-q", f"{key}2"], env=either.env, check=True)
            assert either("status").stderr == ""
        finally:
            agent.terminate()


def test_a_one_time_code_is_asked_for(either):
    with second_factor_server(str(either.server.folder / "host_key"), either.box.home) as port:
        either.box.options["Port"] = port
        terminal = Terminal(either, "status")
        terminal.answer("Verification code", "000000")
        terminal.answer("Verification code", CODE)
        assert terminal.finish() == (0, "")


def test_a_refused_login_and_a_closed_port_give_one_message(either):
    make_key(either.root / "stranger")
    either.box.options["IdentityFile"] = f'"{either.root}/stranger"'
    (line,) = either("status", code=255).stderr.splitlines()
    assert "box refused the login" in line
    either.box.options["Port"] = free_port()
    (line,) = either("status", code=255).stderr.splitlines()
    assert "cannot reach box" in line
    assert "Connection refused" in line


@pytest.mark.parametrize(
    ("host", "typed"), [("ann@box", "ann@box"), ("box:2222", "ssh://box:2222"), ("fe80::1", "fe80::1")]
)
def test_advice_names_a_host_as_ssh_takes_it(host, typed):
    assert f"`ssh {typed}`" in str(advice.unreachable(host, "no route"))


def test_a_host_cannot_be_an_option_of_ssh(remote):
    remote.host_flags = ["--host=-V"]
    assert "is not a host" in remote("status", code=2).stderr
