"""Turns a TOML profile into a plan. Names load on first use, so commands that plan nothing start fast."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tui_bench.profile.choices import Choices
    from tui_bench.profile.loader import Profile, load_profile
    from tui_bench.profile.planner import Planned, build_plan
    from tui_bench.profile.problems import ProfileError
    from tui_bench.profile.requirements import Requirement

__all__ = ["Choices", "Planned", "Profile", "ProfileError", "Requirement", "build_plan", "load_profile"]

_MODULES = {
    "Choices": "choices",
    "Planned": "planner",
    "Profile": "loader",
    "ProfileError": "problems",
    "Requirement": "requirements",
    "build_plan": "planner",
    "load_profile": "loader",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
