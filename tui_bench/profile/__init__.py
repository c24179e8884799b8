"""Turns a TOML profile into a plan. Names load on first use, so commands that plan nothing start fast."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tui_bench.profile.load.loader import Profile, load_profile
    from tui_bench.profile.planning.builder import Planned, build_plan
    from tui_bench.profile.planning.choices import Choices
    from tui_bench.profile.planning.requirements import Requirement
    from tui_bench.profile.problems import ProfileError

__all__ = ["Choices", "Planned", "Profile", "ProfileError", "Requirement", "build_plan", "load_profile"]

_MODULES = {
    "Choices": "planning.choices",
    "Planned": "planning.builder",
    "Profile": "load.loader",
    "ProfileError": "problems",
    "Requirement": "planning.requirements",
    "build_plan": "planning.builder",
    "load_profile": "load.loader",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
