"""Preparing, queuing and finding runs, on one host or several."""
