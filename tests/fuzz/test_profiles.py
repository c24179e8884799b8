"""Any profile gives a plan that can travel, or problems that say where, why and what to do."""

import json
import re
import shutil
from pathlib import Path

from hypothesis import strategies as st

from tests.fuzz.fuzzing import damaged, fuzzer, joined
from tests.support.parts import ROOT
from tui_bench.profile import Choices, ProfileError, build_plan, load_profile
from tui_bench.profile.planning.facts import HostInfo, ProbeResult
from tui_bench.profile.schema import keys

SCALARS = [
    *("1", "-1.5", "nan", "1e999", "9" * 30, "true", "''", "'s'", "'~'", "1979-05-27 07:32:00", "'{{'"),
    *("'{{ none }}'", "'{{ env }}'", "'{{ [[n], 1] }}'", "'{{ n }}'", "'{{ {\"path\": n} }}'"),
    *("'{{ glob }}'", "'{{ n | raw }}'"),
]
NAMES = st.sampled_from(["name", "run", "path", "default", "expr", "columns", "where", "m"])
VALUES = st.recursive(
    st.sampled_from(SCALARS),
    lambda inner: (
        st.lists(inner, max_size=2).map(lambda items: f"[{', '.join(items)}]")
        | st.dictionaries(NAMES, inner, max_size=2).map(
            lambda table: "{" + ", ".join(f"{name} = {item}" for name, item in table.items()) + "}"
        )
    ),
    max_leaves=3,
)
PLACES = [*keys.SETTINGS.keys, *keys.SECTIONS.keys, *(f"steps.t.{key}" for key in keys.STEP.keys)]
PLACES += ["vars.v", "matrix.v", "probes.v", "matrix.where", "targets.default", "env.V"]
JINJA = [
    *"()[]{}.,:|~+-*/%<>=' \n",
    *("{{ ", " }}", "{% ", " %}", "**", "==", "0", "1", "1e999", "'a'", "'~a'", "'.'", "none", "true"),
    *(" if ", " else ", " in ", " is ", " not ", " or ", "for x in ", "endfor", "set x = ", "endif", "raw"),
    *("n", "t", "t.a", "l", "env", "host", "here", "range(", "glob(", "which(", "load(", "abspath(", "dict("),
    *("|int", "|name", "|bool", "|raw", "|join", "|tojson", "|map(", "|default(", "|sort", ".items()"),
]
TOML = [*"[]{}=,.'\"#\n", "'''", "[[", "\\u0000", "\ufeff", "é", "steps.", "run", *SCALARS, *JINJA]
CELLS = [*',;\t|"\n\r []{}:', "a", "name", "1", "1.234", "0,5", "TRUE", "sep=", "\0", "null", '"\\ud800"']
BASE = """
vars = { t = { a = 1 }, l = [1, "b"] }
matrix.n = [1]
steps.s.run = "true"
steps.t.run = "echo READS"
"""


class Inert:
    """A host on which nothing runs, since a damaged command could do anything."""

    name = "local"

    def info(self):
        return HostInfo("/home/ada", {}, "python3")

    def gpus(self):
        return 1

    def default_workdir(self):
        return "/work"

    def glob(self, pattern, cwd):
        return ["a.gguf", "b c.gguf"]

    def which(self, name, cwd):
        return name

    def probe(self, command, cwd, env):
        return ProbeResult(0, "4", "")

    def place(self, folder, files):
        return str(folder)


def assert_plan_or_problems(text):
    Path("p.toml").write_text(text)
    try:
        plan = build_plan(load_profile(Path("p.toml")), Choices(), Inert(), {}).plan
    except ProfileError as error:
        problems = error.problems
    else:
        assert all(isinstance(job.command, str) for job in plan.jobs)
        json.dumps([job.to_json() for job in plan.jobs], allow_nan=False, ensure_ascii=False).encode()
        return
    assert all(problem.where and problem.cause and problem.suggestion for problem in problems)


def examples():
    manual = re.findall(r"(?s)```toml\n(.*?)```", (ROOT / "docs/profiles.md").read_text())
    shutil.copytree(ROOT / "profiles/scripts", "scripts")
    return [*manual, *(path.read_text() for path in sorted(ROOT.glob("profiles/*.toml")))]


def with_value(place, value):
    Path("base.toml").write_text(BASE.replace("READS", "{{ v }}" if place.endswith(".v") else ""))
    return ("" if place == "extends" else "extends = 'base'\n") + f"{place} = {value}"


@fuzzer(lambda: st.tuples(st.sampled_from(PLACES), VALUES), examples=500)
def test_any_value_under_any_key(drawn):
    assert_plan_or_problems(with_value(*drawn))


@fuzzer(lambda: st.tuples(st.sampled_from(PLACES), joined(JINJA, 6)), examples=300)
def test_any_template_under_any_key(drawn):
    place, code = drawn
    assert_plan_or_problems(with_value(place, json.dumps(f"{{{{ {code} }}}}")))


@fuzzer(lambda: damaged(examples(), TOML), examples=150)
def test_damaged_profiles(text):
    assert_plan_or_problems(text)


@fuzzer(lambda: st.tuples(st.sampled_from(["csv", "json", "toml"]), joined(CELLS, 12)), examples=200)
def test_any_file_of_cases(drawn):
    ending, text = drawn
    Path(f"cases.{ending}").write_text(text)
    assert_plan_or_problems(with_value("matrix.v", f"\"{{{{ load('cases.{ending}') }}}}\""))
