"""The Textual app: a view of the agents, which closing does not stop."""
