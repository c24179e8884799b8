"""A keeper: the process that owns one running job at a time, and outlives the agent."""
