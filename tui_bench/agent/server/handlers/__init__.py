"""What a client may ask. The request `queue.cancel` calls `cancel(session, **arguments)` in `queue.py`."""
