"""Fills in `{{ }}` and `{% %}`, and quotes values for bash."""
