"""The headless run in a real terminal."""

import re
import shlex
import subprocess

import psutil
import pytest

from tests.support.bench import TUI_BENCH, eventually
from tests.support.parts import need

GATE = "echo $$ > pid; until [ -e go ]; do sleep 0.02; done"


class Terminal:
    def __init__(self, bench):
        self._tmux = [need("tmux"), "-u", "-f", "/dev/null", "-S", str(bench.work.with_name("tmux"))]
        self._bench = bench

    def open(self, **env):
        env = {name: value for name, value in self._bench.env.items() if name not in ("CI", "NO_COLOR")} | env
        line = f'{shlex.quote(TUI_BENCH)} --profile p; echo "exit $?"; sleep 300'
        line = f"trap : INT; {line}"
        size = ["-x", "80", "-y", "24"]
        subprocess.run(
            [*self._tmux, "new", "-d", *size, "bash", "-c", line], cwd=self._bench.work, env=env, check=True
        )

    def __call__(self, *command):
        return subprocess.run([*self._tmux, *command], capture_output=True, text=True).stdout

    def shows(self, words, *flags):
        return eventually(lambda: words in (screen := self("capture-pane", "-p", *flags)) and screen)


@pytest.fixture
def terminal(local):
    terminal = Terminal(local)
    yield terminal
    terminal("kill-server")


def test_the_log_scrolls_above_a_bar_that_is_gone_at_the_end(local, terminal):
    local.profile(f"""
        [matrix]
        n = [1, 2]
        [steps.job]
        run = '''
            printf '\\033[31m[/models/{{{{ n }}}}]\\033[0m\\033[2J\\n'
            if [ {{{{ n }}}} = 2 ]; then printf '[%s/10000] step\\r' $(seq 5000); {GATE}; fi
        '''
    """)
    terminal.open()
    screen = terminal.shows("50% 5000/10000")
    assert screen.count("] step") == 1
    for words in ("[/models/1]", "[/models/2]", "1/2", "1 done", "left"):
        assert words in screen
    assert re.search(r"\x1b\[31m(\x1b\[\d+m)*\[/models/1]", terminal.shows("models", "-e"))
    local.write("go", "")
    assert "━" not in terminal.shows("exit 0")


def test_no_color_is_honoured_and_ctrl_c_cancels(local, terminal):
    local.profile(f"[steps.job]\nrun = '''printf '\\033[31mred\\n'; {GATE}'''")
    terminal.open(NO_COLOR="1")
    assert "\x1b" not in terminal.shows("red", "-e")
    terminal("send-keys", "C-c")
    assert "1 cancelled" in terminal.shows("exit 130")


def test_closing_the_terminal_stops_nothing(local, terminal):
    local.profile(f"[steps.job]\nrun = '{GATE}'")
    terminal.open()
    local.pid_in("pid")
    terminal("kill-server")
    local.write("go", "")
    local("wait")
    assert local.jobs()["job"]["state"] == "done"


@pytest.mark.parametrize("where", ["terminal", "pipe"])
def test_a_flood_of_output_does_not_eat_memory(local, terminal, where):
    flood = "head -c 100M < <(yes 'a line of the log, of usual length'); head -c 20M /dev/zero | tr '\\0' x"
    local.profile(f"[steps.job]\nrun = '''{flood}; echo; echo the end; {GATE}'''")
    if where == "terminal":
        terminal.open()
        terminal.shows("the end")
        assert "bytes not shown" in terminal("capture-pane", "-p", "-S", "-")
        client = psutil.Process(int(terminal("display", "-p", "#{pane_pid}"))).children()[0]
    else:
        process = local.start("--profile", "p")
        assert "the end\n" in process.stdout
        client = psutil.Process(process.pid)
    with open(f"/proc/{client.pid}/status") as status:
        assert int(status.read().partition("VmHWM:")[2].split()[0]) < 100_000
    assert psutil.Process(local.agent_pid()).memory_info().rss < 60e6
