"""The variables through which each vendor's runtime is shown some devices and not others."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tui_bench.agent.gpus.reading import Device

_CUDA = "CUDA_VISIBLE_DEVICES"
_ROCR = "ROCR_VISIBLE_DEVICES"
# Of each vendor's variables, the first that is set counts. On AMD it picks from what ROCR leaves.
_VARIABLES = {
    "nvidia": (_CUDA,),
    "amd": ("HIP_VISIBLE_DEVICES", _CUDA, "GPU_DEVICE_ORDINAL"),
    "metax": ("MACA_VISIBLE_DEVICES", _CUDA),
    "ascend": ("ASCEND_RT_VISIBLE_DEVICES",),
    "apple": (),
}


def sets_own_mask(declared_env: Mapping[str, str], vendor: str | None = None) -> bool:
    """Whether a profile's variables hold a mask that this vendor's runtime, or else any, obeys."""
    vendors = [vendor] if vendor else list(_VARIABLES)
    names = [name for each in vendors for name in _VARIABLES[each]] + [_ROCR] * ("amd" in vendors)
    return any(name in declared_env for name in names)


def visible(devices: Sequence[Device], env: Mapping[str, str]) -> list[Device]:
    """Those of all the host's devices that a process with this environment sees, in its own order."""
    if not devices:
        return []
    vendor = devices[0].vendor
    numbered = {device.index: device for device in devices}
    if not sets_own_mask(env, vendor):
        return _allocated(numbered, env)
    chosen = next((env[name] for name in _VARIABLES[vendor] if name in env), None)
    if vendor == "amd" and _ROCR in env:
        numbered = dict(enumerate(_select(numbered, env[_ROCR])))
        # Slurm writes one list into every variable, and means it once.
        if "SLURM_JOB_ID" in env and chosen == env[_ROCR]:
            chosen = None
    return list(numbered.values()) if chosen is None else _select(numbered, chosen)


def _allocated(numbered: Mapping[int, Device], env: Mapping[str, str]) -> list[Device]:
    """Slurm's own list counts across the node, so it applies only where no cgroup has hidden the rest."""
    granted = env.get("SLURM_STEP_GPUS") or env.get("SLURM_JOB_GPUS")
    if granted and granted.count(",") + 1 < len(numbered):
        return _select(numbered, granted)
    return list(numbered.values())


def _select(numbered: Mapping[int, Device], entries: str) -> list[Device]:
    """An entry is a number or the start of a UUID. One that names no new device hides those after it."""
    chosen: list[Device] = []
    for entry in entries.lower().split(","):
        entry = entry.strip()
        if entry.isdecimal():
            matches = [numbered[int(entry)]] if int(entry) in numbered else []
        elif entry.startswith(("gpu-", "mig-")):
            matches = [each for each in numbered.values() if (each.uuid or "").lower().startswith(entry)]
        else:
            matches = []
        if len(matches) != 1 or matches[0] in chosen:
            break
        chosen += matches
    return chosen


def mask(leased: Sequence[Device]) -> tuple[dict[str, str], list[str]]:
    """The variables to set, and those to unset, so that a job sees these devices alone.

    They replace an inherited mask, so the devices must come from `visible`.
    """
    if not leased:
        return {}, []
    vendor = leased[0].vendor
    ascending = sorted(leased, key=lambda device: device.index)  # Ascend takes no other order.
    entries = ",".join(device.uuid or str(device.index) for device in ascending)
    if vendor == "amd":
        return {_ROCR: entries}, list(_VARIABLES[vendor])
    return dict.fromkeys(_VARIABLES[vendor], entries), []


def numbering(leased: Sequence[Device], env: Mapping[str, str]) -> dict[str, str]:
    """The variables to set for a job that picks devices by number, so that its numbers are ours."""
    if any(device.vendor == "nvidia" for device in leased) and "CUDA_DEVICE_ORDER" not in env:
        return {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}  # CUDA's own order is fastest first.
    return {}
