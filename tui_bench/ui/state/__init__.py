"""What the app knows of hosts and runs, and the threads that keep it current."""
