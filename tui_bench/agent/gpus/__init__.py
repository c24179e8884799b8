"""Finds a host's GPUs, samples them in a process of their own, and accounts for what each job used."""
