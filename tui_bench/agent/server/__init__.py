"""The agent's process, its clients' connections, and the relay that serves them over SSH."""
