"""What a job's `gpus` comes to on one host."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tui_bench.agent.gpus import masks
from tui_bench.agent.gpus.reading import Device
from tui_bench.core.plan import Job, gpu_count


class ShortageError(Exception):
    """The host does not have the GPUs that a job asks for."""


class GpuRequest(NamedTuple):
    choices: list[Device]
    needed: int
    is_masked: bool  # by us; otherwise the job picks its devices by number, or has a mask of its own
    env: Mapping[str, str]

    @classmethod
    def of(cls, job: Job, devices: Sequence[Device], inherited: Mapping[str, str]) -> GpuRequest:
        wanted = job.wanted_gpus()
        declared = {**(job.service or {}).get("env", {}), **job.env}
        env = {**inherited, **declared}
        own_mask = masks.sets_own_mask(declared, devices[0].vendor)
        visible = masks.visible(devices, env)
        if isinstance(wanted, int):
            choices, asked = visible, f"{wanted} GPU{'s' * (wanted > 1)}"
        else:
            choices = [device for device in (devices if own_mask else visible) if device.index in wanted]
            asked = f"GPU {', '.join(map(str, wanted))}"
        if len(choices) < gpu_count(wanted):
            numbers = f" (number {', '.join(str(device.index) for device in visible)})" if visible else ""
            raise ShortageError(
                f"it asks for {asked}, but may use {len(visible)} of this host's {len(devices)}{numbers}"
            )
        # With a mask of its own, the job may use any device in it.
        return cls(
            choices,
            len(choices) if own_mask else gpu_count(wanted),
            isinstance(wanted, int) and not own_mask,
            env,
        )

    def variables(self, leased: Sequence[Device]) -> tuple[dict[str, str], list[str]]:
        """Those to set, and those to unset."""
        return masks.mask(leased) if self.is_masked else (masks.numbering(leased, self.env), [])
