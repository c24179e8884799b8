"""What tui-bench itself measured of a job, as against the metrics that the job printed."""

from tui_bench.results.job import JobResult, finite

# Fields of a job, and of its `gpu`: title and unit.
PROCESS_USAGE = {
    "seconds": ("wall time", "s"),
    "cpu_seconds": ("CPU time", "s"),
    "peak_memory_mib": ("peak memory", "MiB"),
}
GPU_USAGE = {
    "peak_vram_mib": ("peak VRAM", "MiB"),
    "mean_util_pct": ("GPU use", "%"),
    "energy_j": ("energy", "J"),
    "max_temp_c": ("peak temperature", "°C"),
}
USAGE = PROCESS_USAGE | GPU_USAGE


def is_device_wide(job: JobResult, name: str) -> bool:
    """Whether this reading is memory that could not be traced to the job's own processes."""
    return name == "peak_vram_mib" and (job.get("gpu") or {}).get("vram_source") in ("device", "log")


def usage(job: JobResult) -> dict[str, float]:
    """The readings that are known."""
    readings = {name: job.get(name) for name in PROCESS_USAGE}
    if gpu := job.get("gpu"):
        readings.update((name, gpu.get(name)) for name in GPU_USAGE)
    return {name: value for name, reading in readings.items() if (value := finite(reading)) is not None}
