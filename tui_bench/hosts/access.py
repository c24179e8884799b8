"""How this process reaches SSH hosts, whom it asks for secrets, and how each link stands."""

import contextlib
from collections.abc import Callable, Iterator

from tui_bench.core.errors import HostError

CONNECTED = "connected"
UNREACHABLE = "unreachable"


class UnreachableError(HostError):
    """The link failed in a way that may pass, unlike a refused login or a changed host key."""


class LackError(HostError):
    """The login worked, but the agent cannot start for want of `what`: python, bash or state."""

    def __init__(self, what: str, message: str) -> None:
        super().__init__(message)
        self.what = what


class Prompter:
    """Stands between a login and the user. This one asks nothing, so what needs an answer is refused.

    Its methods are called on the thread that made the request, never on two at once for one host.
    """

    def can_ask(self) -> bool:
        return False

    def confirm(self, host: str, question: str) -> bool:
        """Whether to trust an unknown host key."""
        return False

    def secret(self, host: str, question: str) -> str | None:
        """A passphrase, a password or a one-time code. None gives up."""
        return None

    def notice(self, host: str, text: str) -> None:
        """Something that the user should know, such as that the system's ssh is used."""


class Access:
    def __init__(self) -> None:
        self.ssh = "asyncssh"  # or "system"
        self.ssh_config: str | None = None
        self.profile: str | None = None  # whose [hosts] tables count, when `open_host` is given none
        self.prompter = Prompter()
        self.on_link: Callable[[LinkState], None] = lambda link: None  # for a change on any host
        self.reached: set[str] = set()  # the hosts that have been logged in to


access = Access()


@contextlib.contextmanager
def distrusting_replies() -> Iterator[None]:
    """A reply of the wrong shape fails wherever it is read. This turns that into a message."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        if not access.reached:
            raise
        raise HostError(
            f"a reply from {' or '.join(sorted(access.reached))} cannot be read: {error!r:.200}. "
            "Either what answers there is not tui-bench's agent, or this is a bug to report."
        ) from error


class LinkState:
    """Shared by every `Host` of one name. It changes as requests fail and succeed."""

    def __init__(self, host: str) -> None:
        self.host = host
        self.state = CONNECTED
        self.reason = ""  # why it is unreachable
        self._watchers: list[Callable[[LinkState], None]] = []

    def watch(self, callback: "Callable[[LinkState], None]") -> None:
        """It is called when the state changes, on the thread that found out."""
        self._watchers.append(callback)

    def note(self, state: str, reason: str = "") -> None:
        changed, self.state, self.reason = state != self.state, state, reason
        if changed:
            for callback in (access.on_link, *self._watchers):
                callback(self)
