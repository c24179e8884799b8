"""What a job finds on the host, and what happens when the host lacks something."""

import json
import subprocess

import pytest

from tests.support.bench import TUI_BENCH
from tests.support.parts import need

SHOW = """
    [hosts.box]
    setup = ["echo setting up", "export B=setup C=setup", "ulimit -Sn 333"]
    [env]
    C = "profile"
    [steps.show]
    run = 'echo "$A $B $C ${LAPTOP-none} ${LC_PAPER-none} ${SSH_CLIENT-none} $(ulimit -n)" > seen'
"""
LOGIN_FILES = {
    "bash": (".bashrc", ".bash_profile", "export A=login B=login"),
    "dash": (".shrc", ".profile", "export A=login B=login"),
    "zsh": (".zshenv", ".zprofile", "export A=login B=login"),
    "fish": (
        ".config/fish/conf.d/noise.fish",
        ".config/fish/config.fish",
        "status is-login; and set -x A login",
    ),
    "tcsh": (".tcshrc", ".login", "setenv A login"),
}


def write_on(account, name, text):
    (account.home / name).parent.mkdir(parents=True, exist_ok=True)
    (account.home / name).write_text(text)


@pytest.mark.parametrize("shell", LOGIN_FILES)
def test_jobs_get_the_login_environment_then_setup_then_env(remote, shell):
    rc_file, login_file, line = LOGIN_FILES[shell]
    remote.box.shell = need(shell)
    write_on(remote.box, rc_file, "echo Welcome; printf 'no newline \\377'\n")
    write_on(remote.box, login_file, f"echo You have mail\n{line}\n")
    remote.box.options["SendEnv"] = "LC_*"
    remote.profile(SHOW.replace("setup =", 'python = "~/bin/python3"\n    setup ='))
    assert remote("--profile", "p", env={"LAPTOP": "1", "LC_PAPER": "C"}).stderr == ""
    assert remote.read("seen") == "login setup profile none none none 333\n"


def test_login_files_that_start_another_shell_are_done_without(remote):
    write_on(remote.box, ".profile", "exec sh\n")
    write_on(remote.box, ".bashrc", 'PATH="$HOME/bin:$PATH"\n')
    assert "jobs go without their variables" in remote("status").stderr


def test_files_probes_and_globs_act_on_the_host(remote):
    remote.plan_flags = []
    write_on(remote.box, "models/a.gguf", "")
    remote.write("bin/tool", '#!/bin/sh\necho "first $*"\n').chmod(0o755)
    remote.profile("""
        files = ["bin"]
        require = [{ path = "models" }]
        probes.home = "echo $HOME"
        matrix.model = "{{ glob('models/*') }}"
        [steps.s]
        run = "{{ here }}/bin/tool {{ model }} {{ home }} {{ here }}"
        stdout = "out"
    """)
    remote.run()
    word, model, home, here = (remote.box.home / "out").read_text().split()
    assert (word, model, home) == ("first", "models/a.gguf", str(remote.box.home))
    assert here.startswith(str(remote.box.state))
    assert set(remote.states().values()) == {"kept"}
    remote.write("bin/tool", "#!/bin/sh\necho second\n")
    remote.run()
    assert (remote.box.home / "out").read_text() == "second\n"
    assert len(list(remote.box.state.glob("code-*/*"))) == 1


def test_steps_with_their_own_files_can_share_a_folder_and_a_service(remote):
    remote.plan_flags = []
    for name in "ab":
        remote.write(name, name)
    remote.profile("""
        workdir = "{{ here }}"
        steps.a = { run = "cat a", files = "a", stdout = "out" }
        steps.b = { run = "cat out b > ~/both", files = "b", needs = "a" }
    """)
    remote.run()
    assert (remote.box.home / "both").read_text() == "ab"
    remote.profile("""
        services.s = { run = "cat {{ here }}/[ab] >> starts; echo up; sleep 60", ready.log = "up" }
        steps.a = { run = "true", files = "a", service = "s" }
        steps.b = { run = "true", files = "b", service = "s" }
    """)
    remote.run()
    assert (remote.box.home / "starts").read_text() == "ab"


def test_a_host_named_in_a_profile_is_remembered(remote):
    remote.host_flags = []
    remote.profile("""
        host = "lab"
        hosts.lab = { ssh = "box", state_dir = "~/elsewhere" }
        steps.s.run = "true"
    """)
    remote.box.state = remote.box.home / "elsewhere"
    remote.run()
    assert [job["host"] for job in remote.json("status", "--host", "lab")["runs"][0]["jobs"]] == ["lab"]
    assert remote.json("report", "--profile", "p")["jobs"][0]["state"] == "done"
    assert remote.box.state.exists()


def test_a_client_on_the_host_sees_the_same_queue(remote):
    run_id = remote.json("add", "--", "true")["run"]
    command = ["ssh", "-F", remote.ssh_config, "box", TUI_BENCH, "status", "--json"]
    seen = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    assert [run["id"] for run in json.loads(seen.stdout)["runs"]] == [run_id]


def test_an_old_python_is_passed_over_unless_it_is_asked_for(remote):
    old = remote.box.home / "bin/python3"
    old.rename(old.with_name("python3.14"))
    old.write_text('#!/bin/sh\n[ "$1" = -V ] && echo Python 3.6.8\n')
    old.chmod(0o755)
    remote("status")
    for python, said in (("python3", "is Python 3.6.8"), ("/no/python", "there is no /no/python")):
        remote.profile(f'hosts.box.python = "{python}"\nsteps.s.run = "true"')
        (line,) = remote("--profile", "p", code=255).stderr.splitlines()
        assert "needs Python 3.8" in line
        assert said in line


def test_a_home_that_cannot_be_written_names_the_way_out(remote):
    write_on(remote.box, ".local", "a file, which stops root too")
    (line,) = remote("status", code=255).stderr.splitlines()
    assert "state_dir" in line


def test_a_failing_setup_is_the_profiles_fault_and_leaves_the_queue_in_reach(remote):
    remote.profile('hosts.box.setup = ["ls /no/cuda", "true"]\nsteps.s.run = "touch ran"')
    said = remote("--profile", "p", code=2).stderr
    assert "`ls /no/cuda` exited with 2" in said
    assert "No such file" in said
    assert remote.json("status")["runs"] == []


def test_a_hung_rc_file_ends_in_a_message(over_asyncssh):
    write_on(over_asyncssh.box, ".bashrc", "printf 'Load conda? ' >&2; read answer; exit\n")
    said = over_asyncssh("status", code=255).stderr
    assert "~/.bashrc" in said
    assert "Load conda?" in said


def test_this_machine_may_have_a_setup_too(local):
    local.profile('hosts.local.setup = "export A=set"\nsteps.s.run = "echo $A > seen"')
    local.run()
    assert local.read("seen") == "set\n"
    local.profile('hosts.local.setup = ["false", "true"]\nsteps.s.run = "true"')
    assert "`false` exited with 1" in local("--profile", "p", code=2).stderr
