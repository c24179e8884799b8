"""Showing a run as it goes, with no TUI."""
