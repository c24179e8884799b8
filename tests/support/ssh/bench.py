"""The command, reaching its host through the private sshd."""

import shlex

from tests.support.bench import Bench
from tests.support.ssh.relay import Relay
from tests.support.ssh.server import Account


class SshBench(Bench):
    """Jobs run in `work` on the host `box`, unless a test adds other hosts and sets `host_flags` itself."""

    def __init__(self, root, server, ssh="asyncssh", python=None):
        super().__init__(root)
        self.root = root
        self.server = server
        self.accounts = []
        self.preamble = ""  # of the SSH configuration
        self.box = self.add_host("box", python)
        self.host_home = self.box.state
        self.host_flags = ["--host", "box"]
        self.plan_flags = ["--workdir", str(self.work)]
        self.ssh_config = root / "ssh_config"
        self.env.update(TUI_BENCH_SSH=ssh, TUI_BENCH_SSH_CONFIG=str(self.ssh_config))
        for name in ("SSH_AUTH_SOCK", "SSH_ASKPASS"):
            self.env.pop(name, None)
        self._relays = []

    def add_host(self, name, python=None):
        self.accounts.append(Account(self.server, name, self.root, python))
        return self.accounts[-1]

    def set_host_env(self, env):
        with open(self.box.home / ".profile", "a") as login_file:
            login_file.writelines(f"export {name}={shlex.quote(str(value))}\n" for name, value in env.items())
            login_file.write('PATH="$HOME/bin:$PATH"\n')

    def relay(self, account=None):
        """Puts a relay between the client and a host."""
        self._relays.append(Relay(self.server.port))
        (account or self.box).options["Port"] = self._relays[-1].port
        return self._relays[-1]

    def write_config(self):
        text = self.preamble + "".join(account.entry() for account in self.accounts)
        draft = self.ssh_config.with_suffix(".new")  # A client may be reading it.
        draft.write_text(text)
        draft.replace(self.ssh_config)

    def start(self, *args, **options):
        self.write_config()
        return super().start(*args, **options)

    def close(self):
        for relay in self._relays:
            relay.close()
        for state in (self.home, *(account.state for account in self.accounts)):
            self.host_home = state
            super().close()
