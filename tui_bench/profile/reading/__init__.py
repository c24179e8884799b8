"""Finds and reads the files that a user wrote: profiles, config.toml and files of cases."""
