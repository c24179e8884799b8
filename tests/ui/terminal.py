"""A real terminal: a tmux server of its own, with one shell."""

import subprocess

from tests.support.bench import eventually
from tests.support.parts import need

_UNSET = ("CI", "COLUMNS", "LINES", "NO_COLOR", "TMUX")


class Terminal:
    def __init__(self, bench, size):
        self._tmux = [need("tmux"), "-u", "-S", "tmux.socket", "-f", "/dev/null"]
        self._folder = bench.work.parent  # A socket's path must be short, so it is given from here.
        self._env = {name: value for name, value in bench.env.items() if name not in _UNSET}
        self._env |= {"LC_ALL": "C.UTF-8", "HISTFILE": "/dev/null"}
        width, height = map(str, size)
        self("new-session", "-d", "-x", width, "-y", height, "-c", str(bench.work), "PS1='$ ' bash --norc")
        self("set-option", "-g", "set-clipboard", "on")

    def __call__(self, *words):
        done = subprocess.run([*self._tmux, *words], cwd=self._folder, env=self._env, capture_output=True)
        return done.stdout.decode()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self("kill-server")

    def text(self):
        return self("capture-pane", "-p")

    def press(self, *keys):
        self("send-keys", *keys)

    def sees(self, *texts):
        try:
            eventually(lambda: all(map(self.text().__contains__, texts)))
        except AssertionError:
            raise AssertionError(f"{texts} never appeared:\n{self.text()}") from None
