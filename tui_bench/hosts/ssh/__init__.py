"""Hosts reached over SSH: one channel each, carried by asyncssh or by the system's `ssh`."""
