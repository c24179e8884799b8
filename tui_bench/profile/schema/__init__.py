"""The keys of a profile, and the kinds of value that each takes."""
