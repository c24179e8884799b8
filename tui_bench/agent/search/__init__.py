"""Which of a run's dormant candidates to try next. Each method is a pure function of the results so far.

So an agent that starts afresh, with the same results, picks as the one before it would have.
"""

from __future__ import annotations

from tui_bench.agent.search import limit
from tui_bench.agent.search.trial import Method

METHODS: dict[str, Method] = {"limit": limit.pick}
