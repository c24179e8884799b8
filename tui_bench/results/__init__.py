"""Finished jobs as tables, comparisons and exports."""
