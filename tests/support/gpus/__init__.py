"""Stand-ins for GPUs. Each lives in a folder and is chosen by its `env` alone, so it works over SSH too."""
