"""The same work on several hosts at once."""

import threading
from collections.abc import Callable, Iterable
from typing import TypeVar

from tui_bench.core.errors import UserError

_T = TypeVar("_T")


def side_by_side(
    names: Iterable[str], work: Callable[[str], _T], problems: dict[str, UserError]
) -> dict[str, _T]:
    """Each host's result, in the order given. A host whose work raises UserError goes into `problems`."""
    names = list(names)
    results: dict[str, _T] = {}
    errors: dict[str, Exception] = {}

    def attempt(name: str) -> None:
        try:
            results[name] = work(name)
        except Exception as error:
            errors[name] = error

    # Not a ThreadPoolExecutor: Python joins its threads at exit, so Ctrl-C would wait for a frozen host.
    threads = [threading.Thread(target=attempt, args=(name,), daemon=True) for name in names[1:]]
    for thread in threads:
        thread.start()
    for name in names[:1]:
        attempt(name)
    for thread in threads:
        thread.join()
    for name in filter(errors.__contains__, names):
        if not isinstance(error := errors[name], UserError):
            raise error
        problems[name] = error
    return {name: results[name] for name in names if name in results}


def as_one(problems: Iterable[UserError]) -> UserError:
    distinct = list({str(problem): problem for problem in problems}.values())
    if len(distinct) == 1:
        return distinct[0]
    together = UserError("\n".join(map(str, distinct)))
    together.exit_code = max(problem.exit_code for problem in distinct)
    return together
