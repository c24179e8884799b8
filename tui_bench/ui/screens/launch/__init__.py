"""The screen that turns a profile into a run."""
