"""One sweep divided among hosts, by `--spread` or by steps with `on`."""
