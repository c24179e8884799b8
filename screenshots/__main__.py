"""Makes every picture here from real runs: `python -m screenshots`, in the repository's root."""

import argparse
import asyncio
import io
import re
import shutil
import tempfile
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

from tests.support.bench import TUI_BENCH, Bench
from tests.support.gpus.nvidia import Nvidia
from tests.ui.terminal import Terminal
from tests.ui.viewer import LARGE, SMALL, viewing

HERE = Path(__file__).resolve().parent
USUAL = (160, 40)
TALLER = "text { transform: scaleY(1.06); transform-box: fill-box; transform-origin: center; }"
STAND_IN = " (GPU readings are from a stand-in)"


class Album:
    def __init__(self, folder, every_look):
        self._folder = folder
        self._every_look = every_look

    def save(self, name, svg):
        # The picture must not fetch a font, and its lines must join in whichever it gets.
        svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL)
        svg = svg.replace("font-family: Fira Code,", "font-family: DejaVu Sans Mono, Menlo, Consolas,")
        svg = svg.replace("</style>", f"{TALLER}</style>")
        (self._folder / f"{name}.svg").write_text(svg)

    async def take(self, viewer, name, note="", looks=((USUAL, "dark"),)):
        if self._every_look:
            looks = [(size, theme) for size in (SMALL, USUAL, LARGE) for theme in ("dark", "light")]
        for size, theme in (*looks, (USUAL, "dark")):
            viewer.app.theme = theme
            await viewer.pilot.resize_terminal(*size)
            await asyncio.sleep(0.3)
            suffix = f"-{size[0]}x{size[1]}" * (size != USUAL) + "-light" * (theme == "light")
            self.save(name + suffix, viewer.app.export_screenshot(title=f"tui-bench{note}", simplify=True))


async def screens(bench, album):
    async with viewing(bench, USUAL) as viewer:
        await viewer.sees("24 to run")
        await viewer.press("enter", "r")
        await viewer.until(lambda: re.search(r" 1[5-9]/24", viewer.lines()[1]), 300)
        await viewer.sees("[12/20]", pane="#log")
        await album.take(viewer, "queue", STAND_IN, [(SMALL, "dark"), (USUAL, "light")])
        await viewer.until(lambda: "finished" in viewer.notices(), 300)

        await viewer.press("home", *"j" * 12, "enter")
        await viewer.sees("VRAM in")
        await album.take(viewer, "job", STAND_IN)
        await viewer.press("4")
        await viewer.sees("Chart ·")
        await album.take(viewer, "results", STAND_IN)
        await viewer.press("j", "space", *"j" * 3, "space", "=")
        await viewer.sees("Comparison")
        await album.take(viewer, "compare", STAND_IN)

        await viewer.press("escape", "1", *"j" * 4, "space", "j", "enter", *"256,512,1024,1536", "enter")
        await viewer.sees("4 to run")
        await album.take(viewer, "launch")
        await viewer.press("2", "?")
        await album.take(viewer, "help", STAND_IN)


def headless(bench, album):
    width, command = 100, "tui-bench --profile attention --set dtype=float32 --sweep dim=16,32 --jobs 1"

    def take(terminal, name):
        console = Console(width=width, file=io.StringIO(), record=True, force_terminal=True)
        console.print(Text.from_ansi(terminal("capture-pane", "-p", "-e").rstrip()))
        album.save(name, console.export_svg(title=f"tui-bench --profile attention{STAND_IN}", theme=MONOKAI))

    with Terminal(bench, (width, 22)) as terminal:
        terminal.press(command, "Enter")
        terminal.sees("3 done", "[ 9/20]", "45%")
        take(terminal, "headless-running")
        terminal.sees("4 kept in")
        take(terminal, "headless")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--review", type=Path, metavar="FOLDER", help="put every size and theme there instead"
    )
    review = parser.parse_args().review
    album = Album(review or HERE, every_look=bool(review))
    with tempfile.TemporaryDirectory() as root:
        bench = Bench(Path(root))
        bench.work = bench.work.rename(Path(root, "work"))
        cards = Nvidia.build(Path(root, "nvidia"), count=3)
        bench.env |= {**cards.env, "STAND_IN": str(cards.folder), "PYTHONPATH": str(HERE.parent)}
        bench.env["PATH"] = f"{Path(TUI_BENCH).parent}:{bench.env['PATH']}"
        for name in ("attention.toml", "attention.py"):
            shutil.copy(HERE / name, bench.work)
        try:
            asyncio.run(screens(bench, album))
            headless(bench, album)
        finally:
            bench.close()


main()
