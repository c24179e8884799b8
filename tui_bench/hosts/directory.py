"""From a host's name to the one transport that this process has for it."""

import contextlib
import json
import os
from typing import TYPE_CHECKING, Any

from tui_bench.agent.system.state_folder import own_folder, state_home
from tui_bench.core.errors import UserError
from tui_bench.hosts.access import access

if TYPE_CHECKING:
    from tui_bench.hosts.ssh.transport import SshTransport
    from tui_bench.profile import Choices, Profile
    from tui_bench.profile.planning.host_settings import HostSettings

_REMEMBERED = ("ssh", "python", "state_dir", "setup")

_transports: dict[str, "SshTransport"] = {}


def look_up(name: str | None, profile: "Profile | None", choices: "Choices | None") -> "SshTransport | None":
    """None stands for this machine."""
    if profile is None and name in _transports:
        return _transports[name]
    profile = profile or _profile_given()
    if name is None and profile:
        from tui_bench.profile.planning.host_settings import default_host

        name = default_host(profile, os.environ, choices)
    if name is None or name == "local":
        return None

    from tui_bench.hosts.ssh.transport import SshTransport

    new = SshTransport(_settings(name, profile, choices))
    if _transports.setdefault(name, new).settings != new.settings:
        _transports[name] = new
    return _transports[name]


def remember(name: str) -> None:
    """Later commands, which name no profile, then reach this host as this one does."""
    from tui_bench.profile.planning.host_settings import host_settings

    own, common = _transports[name].settings, host_settings(name, None, os.environ)
    fields = {key: getattr(own, key) for key in _REMEMBERED if getattr(own, key) != getattr(common, key)}
    known = _remembered()
    if known.get(name, {}) != fields:
        with contextlib.suppress(OSError):  # The run does not need it.
            draft = f"{_memory()}.{os.getpid()}"
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
                json.dump({**known, name: fields}, file, indent=2)
            os.replace(draft, _memory())


def _settings(name: str, profile: "Profile | None", choices: "Choices | None") -> "HostSettings":
    from tui_bench.profile.planning.host_settings import host_settings

    settings = host_settings(name, profile, os.environ, choices)
    fields = {} if profile else _remembered().get(name, {})
    return settings._replace(**{key: fields[key] for key in _REMEMBERED if key in fields})


def _profile_given() -> "Profile | None":
    if access.profile is None:
        return None
    from tui_bench.profile import load_profile
    from tui_bench.profile.reading.catalog import find_profile

    try:
        return load_profile(find_profile(access.profile))
    except UserError:  # A profile that is being edited must not hide its results.
        return None


def _memory() -> str:
    """It holds `setup` lines, which must be nobody else's."""
    return os.path.join(own_folder(state_home(os.environ)), "hosts.json")


def _remembered() -> dict[str, dict[str, Any]]:
    with contextlib.suppress(OSError, ValueError, AttributeError), open(_memory()) as file:
        return {name: fields for name, fields in json.load(file).items() if isinstance(fields, dict)}
    return {}
