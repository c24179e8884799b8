"""Reaching an agent, and speaking to it."""
