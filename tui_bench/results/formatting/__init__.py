"""Text, numbers and units as people read them."""
