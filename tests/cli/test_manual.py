"""The manual and the schema agree with the product."""

import re
import tomllib

import jsonschema
import pytest

from tests.support.parts import ROOT
from tui_bench.cli.main import command_line
from tui_bench.profile import load_profile
from tui_bench.profile.schema import profile_schema

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SHOWN = {
    f"{page.stem}-{number}": text
    for page in PAGES
    for number, text in enumerate(re.findall(r"(?s)```toml\n(.*?)```", page.read_text()))
}
SHIPPED = {path.stem: path.read_text() for path in ROOT.glob("profiles/*.toml")}


@pytest.mark.parametrize("name", SHOWN)
def test_every_profile_shown_loads(tmp_path, name):
    document = tomllib.loads(SHOWN[name])
    is_whole = "steps" in document or "extends" in document
    (tmp_path / "shown.toml").write_text(SHOWN[name] + ("" if is_whole else "\n[steps.any]\nrun = 'true'"))
    for carried in document.get("files", ()):
        (tmp_path / carried).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / carried).touch()
    assert load_profile(tmp_path / "shown.toml").steps


def test_the_schema_takes_every_profile_shown_or_shipped():
    validator = jsonschema.Draft7Validator(profile_schema())
    validator.check_schema(validator.schema)
    assert [
        name for name, text in (SHOWN | SHIPPED).items() if not validator.is_valid(tomllib.loads(text))
    ] == []


@pytest.mark.parametrize("line", ["timout = 3", "parse = 'xml'", "retries = 'many'", "repeat = { most = 3 }"])
def test_the_schema_refuses_slips(local, line):
    assert not jsonschema.Draft7Validator(local.json("schema")).is_valid(tomllib.loads(f"[steps.a]\n{line}"))


def test_every_command_is_in_the_manual():
    text = (ROOT / "docs/commands.md").read_text()
    assert [
        name for name in command_line.list_commands(None) if not re.search(rf"(`|--| ){name}\b", text)
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if heading:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text())
            assert heading in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
