"""A window on a log that stays on its host."""
