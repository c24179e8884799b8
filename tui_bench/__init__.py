"""Run benchmark and build sweeps from one TOML profile."""

__version__ = "0.2.0"
