"""Running a plan through Slurm, from a login node that shares the state folder with the nodes."""
