"""Tells whether a plan can change while its profile, the command and the environment do not."""

from collections.abc import Iterator

from tui_bench.profile.files import parse_toml
from tui_bench.profile.loader import Profile
from tui_bench.profile.nodes import BUILT_IN, Node

_LOOKS_OUTSIDE = frozenset(BUILT_IN) - {"env", "workdir", "here", "abspath"}


def is_self_contained(profile: Profile) -> bool:
    """Whether planning reads no other file and asks the host nothing."""
    assert profile.origin.source
    if profile.probes or profile.files or "extends" in parse_toml(profile.origin.source):
        return False
    return all(_LOOKS_OUTSIDE.isdisjoint(node.all_reads()) for node in _nodes(profile))


def _nodes(profile: Profile) -> Iterator[Node]:
    yield from profile.where
    steps = (step.keys for step in profile.steps.values())
    tables = (profile.vars, profile.axes, profile.targets, profile.settings, *profile.hosts.values(), *steps)
    for table in tables:
        yield from table.values()
