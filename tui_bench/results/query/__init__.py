"""Choosing, filtering, sorting and pivoting tables."""
