"""docs/profiles.md says what the language does."""

import re

import pytest

from tests.support.parts import ROOT
from tui_bench.profile.schema import keys

MANUAL = (ROOT / "docs/profiles.md").read_text()


def section(heading):
    return MANUAL.split(f"# {heading}\n")[1].split("\n#")[0]


@pytest.mark.parametrize(
    ("heading", "known"),
    [("Top-level keys", {*keys.SECTIONS.keys, *keys.SETTINGS.keys}), ("Step keys", set(keys.STEP.keys))],
)
def test_the_tables_list_every_key(heading, known):
    assert set(re.findall(r"(?m)^\| `(\w+)` \|", section(heading))) == known


@pytest.mark.parametrize(
    ("template", "command"), re.findall(r"(?m)^\| `(ls .*)` \| `(.*)` \|", section("Quoting"))
)
def test_the_quoting_examples(bench, template, command):
    run = template.replace("\\|", "|")
    profile = f"""vars = {{ v = "bob's $5", flags = ["-a", "b c"] }}\nsteps.s.run = '''{run} '''"""
    assert bench.commands(profile) == [f"{command} "]
