"""Real OpenSSH on loopback, and hosts behind it."""
