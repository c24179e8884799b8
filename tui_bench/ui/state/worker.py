"""A thread that does what would block the screen, one thing at a time."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from tui_bench.core.errors import UserError

THREAD_NAME = "tui-bench-ui"

_T = TypeVar("_T")

Post = Callable[[Callable[[], Any]], Any]  # has the app call it, from any thread
Failed = Callable[[UserError], Any]


class Worker:
    """Unlike Textual's workers it is a daemon, so leaving never waits for a host that has frozen."""

    def __init__(self, post: Post) -> None:
        self._post = post
        self._lock = threading.Lock()
        self._pending: dict[object, Callable[[], Callable[[], Any]]] = {}
        self._busy = False

    def run(self, work: Callable[[], _T], done: Callable[[_T], Any], failed: Failed, topic: str = "") -> None:
        """It takes the place of work on the same topic that has yet to start."""

        def task() -> Callable[[], Any]:
            try:
                return partial(done, work())
            except UserError as error:
                return partial(failed, error)
            except Exception as error:
                return partial(rethrow, error)

        with self._lock:
            self._pending[topic or task] = task
            if not self._busy:
                self._busy = True
                threading.Thread(target=self._drain, name=THREAD_NAME, daemon=True).start()

    def _drain(self) -> None:
        while True:
            with self._lock:
                if not self._pending:
                    self._busy = False
                    return
                task = self._pending.pop(next(iter(self._pending)))
            self._post(task())


def rethrow(error: Exception) -> None:
    """A fault in a thread ends the app with a report, as one in the app's own thread would."""
    raise error
