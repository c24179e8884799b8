"""A file for each driver or tool that reports on GPUs."""
