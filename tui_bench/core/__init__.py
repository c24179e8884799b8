"""What the client and the agent share. The standard library alone, for Python 3.8 and later."""
