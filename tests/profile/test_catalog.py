"""Finding, listing and reading profile files."""

import subprocess
import sys

import pytest

from tui_bench.core.errors import UserError
from tui_bench.profile import Choices, build_plan, load_profile
from tui_bench.profile.reading.catalog import find_profile, list_profiles, shipped_folder

PROFILE = "description = 'Mine, é'\n[steps.s]\nrun = '''\necho a \\\n  b\n'''\n"


def test_a_name_is_a_path_then_in_profiles_then_shipped(bench):
    assert find_profile("quickstart.toml") == shipped_folder() / "quickstart.toml"
    for name in ("profiles/quickstart.toml", "quickstart.toml"):
        path = bench.write(name, PROFILE)
        assert find_profile("quickstart") == path
    with pytest.raises(UserError, match="Did you mean 'quickstart'"):
        find_profile("quickstrat.toml")


def test_a_profile_may_extend_the_shipped_one_of_its_name(bench):
    profile = load_profile(bench.write("quickstart.toml", "extends = 'quickstart'"))
    assert profile.steps.keys() == load_profile(shipped_folder() / "quickstart.toml").steps.keys()
    assert profile.files
    assert all(path.is_relative_to(shipped_folder()) for path in profile.files)


def test_the_list_survives_broken_files_and_leaves_out_other_toml(bench):
    bench.write("profiles/broken.toml", "[")
    bench.write("mine.toml", PROFILE)
    bench.write("pyproject.toml", "[project]")
    (bench.folder / "binary.toml").write_bytes(b"\xff\xff")
    listings = list_profiles()
    assert [entry.name for entry in listings if not entry.shipped] == ["broken", "mine"]
    assert listings[1].description == "Mine, é"
    assert "quickstart" in [entry.name for entry in listings[2:]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_profiles_load_as_editors_save_them(bench, encoding, newline):
    path = bench.folder / "p.toml"
    path.write_bytes(PROFILE.replace("\n", newline).encode(encoding))
    profile = load_profile(path)
    assert profile.description == "Mine, é"
    assert build_plan(profile, Choices(), bench.host, {}).plan.jobs[0].command == "echo a \\\n  b\n"


@pytest.mark.parametrize(
    ("encoding", "cause"), [("utf-16-le", "line 1 of p.toml holds a NUL"), ("shift-jis", "is not UTF-8")]
)
def test_another_encoding_is_refused(bench, encoding, cause):
    (bench.folder / "p.toml").write_text("description = 'テスト、'", encoding)
    with pytest.raises(UserError, match=rf"(?s){cause}.*Save the file as UTF-8"):
        load_profile(bench.folder / "p.toml")


def test_listing_does_not_import_the_template_engine():
    code = "import sys, tui_bench.profile.reading.catalog as c; c.list_profiles()"
    code += "; print('minijinja' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
