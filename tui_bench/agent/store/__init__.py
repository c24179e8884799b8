"""The queue and its history, in SQLite. Only the agent opens it."""
