"""One command on several hosts: the same sweep on each, `--spread`, and steps with `on`."""
