"""The screen for what the jobs measured."""
