"""A profile's own commands run when it is planned, as the manual says, and not before."""

from tests.support.parts import ROOT


def test_planning_runs_probes_and_looking_does_not(local):
    local.profile("""
        require = [{ run = "touch required" }]
        probes.sizes = "touch probed; echo 1"
        matrix.size = ["{{ sizes }}"]
        steps.build.run = "echo {{ size }}"
    """)
    assert "p.toml" in local("profiles", "--json").stdout
    for line in ("--profile ", "--profile p ", "--profile p --set size=", "--profile p --host "):
        words = {"COMP_WORDS": f"tui-bench {line}", "COMP_CWORD": str(line.count(" ") + 1)}
        assert "Usage" not in local("--help", env={"_TUI_BENCH_COMPLETE": "bash_complete", **words}).stdout
    assert [path.name for path in local.work.iterdir()] == ["p.toml"]
    local.plan()
    assert sorted(path.name for path in local.work.iterdir()) == ["p.toml", "probed", "required"]
    assert "Planning one runs its probes" in (ROOT / "docs/limits.md").read_text()
