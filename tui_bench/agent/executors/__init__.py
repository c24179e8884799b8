"""Where attempts run: on this machine, or through Slurm."""
