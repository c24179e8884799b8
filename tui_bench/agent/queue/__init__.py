"""Which job runs when, and what follows from its end."""
