"""The machine that the agent runs on: its processes, folders and shell."""
