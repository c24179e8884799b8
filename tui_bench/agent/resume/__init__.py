"""Whether a result is whole, and whether it still holds."""
