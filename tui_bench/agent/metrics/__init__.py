"""From what a job wrote to its metrics."""
