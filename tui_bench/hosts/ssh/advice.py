"""The same words for a failed login, whichever program carried it."""

from tui_bench.core.errors import HostError
from tui_bench.hosts.access import UnreachableError
from tui_bench.hosts.ssh.wire import RefusedError


def unreachable(host: str, cause: str) -> UnreachableError:
    return UnreachableError(
        f"cannot reach {host}: {cause.rstrip('.')}. Check that `ssh {for_ssh(host)}` works."
    )


def unknown_name(host: str) -> UnreachableError:
    return UnreachableError(
        f"cannot reach {host}: no machine has that name. Check the spelling, or add it to ~/.ssh/config."
    )


def refused(host: str, can_ask: bool, cause: str = "") -> RefusedError:
    way_out = (
        f"Check the user and the key: `ssh -v {for_ssh(host)}` shows what is tried."
        if can_ask
        else "With no terminal, no passphrase or password can be asked for: load your key with ssh-add, "
        f"and check that `ssh {for_ssh(host)}` works."
    )
    return RefusedError(f"{host} refused the login{cause and f' ({cause})'}. {way_out}")


def unknown_key(host: str, fingerprint: str = "") -> HostError:
    return HostError(
        f"the host key of {host} is not known{fingerprint and f' ({fingerprint})'}, so it was refused. "
        f"Run `ssh {for_ssh(host)}` on a terminal, compare the fingerprint and accept it."
    )


def changed_key(host: str, entry: str, file: str) -> HostError:
    return HostError(
        f"the host key of {host} has changed, so it was refused: someone may be listening in. "
        f"If you know that the host has a new key, forget the old one: ssh-keygen -f '{file}' -R '{entry}'"
    )


def for_ssh(destination: str) -> str:
    """ssh itself takes a port only in a URI."""
    _, colon, port = destination.rpartition(":")
    has_port = colon and port.isdecimal() and (destination.count(":") == 1 or "]:" in destination)
    return f"ssh://{destination}" if has_port else destination
