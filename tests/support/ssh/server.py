"""A private sshd that logs in the calling user. Each `Account` on it has its own home and login shell."""

import getpass
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

# sshd takes the home and the shell from the user database, so the client names them and this applies them.
_ENTER = """cd "$TEST_HOME" && exec env -u SHLVL -u TEST_HOME -u TEST_SHELL \
HOME="$TEST_HOME" SHELL="$TEST_SHELL" "$TEST_SHELL" -c "$SSH_ORIGINAL_COMMAND\""""


def find_sshd():
    return shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")


def make_key(path, passphrase=""):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-a", "1", "-N", passphrase, "-f", path], check=True)
    return Path(f"{path}.pub").read_text()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    def __init__(self, folder):
        self.folder = folder
        self.host_key = make_key(folder / "host_key")
        self.client_key = folder / "client_key"
        self.authorize(make_key(self.client_key))
        self.port = free_port()
        (folder / "banner").write_text("Authorised use only.\n")
        (folder / "sshd_config").write_text(
            f"""
            ListenAddress 127.0.0.1:{self.port}
            HostKey "{folder}/host_key"
            PidFile none
            AuthorizedKeysFile "{folder}/authorized_keys"
            AllowUsers {getpass.getuser()}
            AuthenticationMethods publickey
            StrictModes no
            UsePAM no
            PermitUserRC no
            MaxStartups 100
            # The default of newer releases costs a fifth of a second for each login.
            KexAlgorithms curve25519-sha256
            Banner "{folder}/banner"
            AcceptEnv TEST_HOME TEST_SHELL LANG LC_*
            SetEnv "HOME={folder}"
            ForceCommand {_ENTER}
            """
        )
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)
        log = folder / "sshd.log"
        log.touch()
        self._process = subprocess.Popen([find_sshd(), "-D", "-f", folder / "sshd_config", "-E", log])
        while "listening" not in log.read_text():
            try:
                self._process.wait(0.01)
            except subprocess.TimeoutExpired:
                continue
            raise RuntimeError(log.read_text())

    def authorize(self, public_key):
        with open(self.folder / "authorized_keys", "a") as file:
            file.write(public_key)

    def stop(self):
        self._process.terminate()
        self._process.wait()


class Account:
    """A host, as a client sees it. `options` are the lines of its entry in the client's SSH configuration."""

    def __init__(self, server, name, folder, python=None):
        self.name = name
        self.home = folder / f"{name}-home"
        self.state = self.home / ".local/state/tui-bench"
        self.shell = shutil.which("bash")
        self.known_hosts = folder / f"{name}-known_hosts"
        self.known_hosts.write_text(f"{name} {server.host_key}")
        self.options = {
            "HostName": "127.0.0.1",
            "Port": server.port,
            "User": getpass.getuser(),
            "IdentityFile": f'"{server.client_key}"',
            "IdentitiesOnly": "yes",
            "IdentityAgent": "none",
            "HostKeyAlias": name,
            "UserKnownHostsFile": f'"{self.known_hosts}"',
        }
        (self.home / "bin").mkdir(parents=True)
        (self.home / "bin/python3").symlink_to(os.path.realpath(python or sys.executable))
        (self.home / ".profile").write_text('PATH="$HOME/bin:$PATH"\n')

    def entry(self):
        options = {**self.options, "SetEnv": f'"TEST_HOME={self.home}" "TEST_SHELL={self.shell}"'}
        return "".join([f"Host {self.name}\n", *(f"  {key} {value}\n" for key, value in options.items())])
