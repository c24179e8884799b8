"""The runs that a bisect makes."""
