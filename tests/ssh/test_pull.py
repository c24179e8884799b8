import os

import pytest

from tui_bench.agent.transfer import perform
from tui_bench.core import requests
from tui_bench.core.errors import UserError

MAKES = """
    [steps.make]
    run = '''
    head -c 9000000 /dev/urandom > out/big
    mkdir -p tree/deep empty; echo leaf > tree/deep/leaf; ln -sf /etc/passwd tree/link
    echo $HOME > 'out/a b'; chmod +x 'out/a b'; echo far > ../far
    '''
    outputs = ["out/big", "out/a b", "tree/", "empty/", "../far"]
"""


@pytest.fixture
def made(remote):
    remote.there = remote.box.home / "work"
    remote.plan_flags = ["--workdir", "work"]
    remote.profile(MAKES)
    remote.run()
    return remote


def test_it_copies_what_is_missing_and_sets_aside_what_differs(made):
    made.write("out/a b", "mine")
    (pull,) = made.json("pull", "--profile", "p")["pulls"]
    assert pull["set_aside"] == ["out/a b"]
    assert made.read("out/.tui-bench/replaced/a b") == "mine"
    for name in ("out/big", "out/a b", "tree/deep/leaf"):
        assert (made.work / name).read_bytes() == (made.there / name).read_bytes()
    assert os.access(made.work / "out/a b", os.X_OK)
    assert os.readlink(made.work / "tree/link") == "/etc/passwd"
    assert (made.work / "empty").is_dir()
    assert made.read(f"_outside{made.box.home}/far") == "far\n"
    assert not (made.work.parent / "far").exists()

    (again,) = made.json("pull", "--profile", "p")["pulls"]
    assert (again["copied"], again["bytes"], len(again["skipped"])) == ([], 0, 5)


def test_links_in_a_folder_stay_links_and_an_output_is_read_through_one(remote):
    remote.plan_flags = []
    remote.profile("""
        [steps.s]
        run = '''
        mkdir -p lib; echo code > lib/so.1; ln -s so.1 lib/so; ln -s gone lib/dangling; ln -s . lib/self
        echo weights > cached; ln -s cached model
        '''
        outputs = ["lib/", "model"]
    """)
    remote.run()
    remote("pull")
    links = [os.readlink(remote.work / "lib" / name) for name in ("so", "dangling", "self")]
    assert (links, remote.read("lib/so"), remote.read("model")) == (
        ["so.1", "gone", "."],
        "code\n",
        "weights\n",
    )
    assert remote.json("pull")["pulls"][0]["copied"] == []


def test_it_never_writes_through_a_link(made):
    outside = made.root / "outside"
    outside.mkdir()
    (made.work / "out").symlink_to(outside)
    assert "outside" in made("pull", "--profile", "p", code=2).stderr
    assert list(outside.iterdir()) == []


@pytest.mark.parametrize("name", ["../x", "/x", "a/../../x", "a/.tui-bench/receipts/x"])
def test_a_name_from_the_host_cannot_leave_the_destination(tmp_path, name):
    name = name.replace("/x", f"{tmp_path}/x") if name == "/x" else name
    piece = (str(tmp_path / "to"), name, ("", "digest", 1, 0o644, 0, ""), 0, 1)
    with pytest.raises(UserError, match="outside"):
        perform(requests.write([piece], "box", keeps_old=True), b"x")
    assert list(tmp_path.iterdir()) == []


def test_a_copy_is_not_adopted_as_this_machines_result(remote):
    remote.plan_flags = []
    remote.profile('steps.s = { run = "echo 1", stdout = "result.json" }')
    remote.run()
    remote("pull")
    remote.host_flags = []
    assert remote.read("result.json") == "1\n"
    assert remote.plan()["s"]["reason"] == "its outputs were written by the host box, and copied here"
