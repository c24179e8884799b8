"""Works out a job's memory and energy from what is told about its devices."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

_MOST_UNMEASURED = 0.1  # of a job's time, beyond which its energy is unknown
_SETTLING_MIB = 1024


def total(values: Iterable[float | None]) -> float | None:
    """The sum, if there are parts and all are known."""
    parts = list(values)
    return round(sum(filter(None, parts)), 2) if parts and None not in parts else None


class MemoryMeter:
    """Devices are read more often than processes are listed.

    Between two listings the job's share is the devices' memory less what was not the job's at either, so
    a short spike counts and a newcomer's memory does not. Until the driver has named a process of the
    job's, the share is the devices' memory less the baseline.
    """

    def __init__(self, baseline: float | None) -> None:
        self._baseline = self._floor = baseline
        self._own: float | None = None  # at the last listing, once any has named the job
        self._others = self._others_before = baseline  # at the last two listings
        self._peaks: dict[str, float] = {}  # by source

    @property
    def source(self) -> str | None:
        if self._own is not None:
            return "process"
        return None if self.peak is None else "device"

    @property
    def peak(self) -> float | None:
        return self._peaks.get("device" if self._own is None else "process")

    @property
    def baseline_held(self) -> bool:
        """Whether the memory that was in use before the job was seen to stay in use."""
        return bool(self._peaks) and (self._baseline or 0) - (self._floor or 0) < _SETTLING_MIB

    def apportion(self, used: float | None, own: float) -> None:
        """Takes a listing: the devices' memory, and that of the job's processes."""
        if own or self._own is not None:
            self._own = own
        self._others = None if used is None else used - own

    def shares(self, samples: Sequence[float | None], listed_last: bool) -> list[float | None]:
        """The job's part of the devices' memory at each sample since the last call."""
        if self._floor is not None:  # The last job's memory may not have been freed yet.
            self._floor = min([self._floor, *(used for used in samples if used is not None)])
        if self._own is None:
            source, others = "device", self._floor
        else:
            ends = (self._others_before, self._others if listed_last else self._floor)
            source, others = "process", max((end for end in ends if end is not None), default=None)
        shares = [None if used is None or others is None else max(0, used - others) for used in samples]
        if self._own is not None:
            # Unified memory has no figure for the device, so the listing stands for every sample.
            shares = [self._own if share is None else share for share in shares]
            if listed_last:
                shares[-1] = self._own
        self._others_before = self._others
        shares = [share and round(share, 2) for share in shares]
        for share in shares:
            if share is not None:
                self._peaks[source] = max(share, self._peaks.get(source, 0))
        return shares


class EnergyMeter:
    """One device's joules: by its counter between two readings of it, else by integrating power."""

    def __init__(self) -> None:
        self._joules = self._seconds = 0.0  # measured so far
        self._elapsed = 0.0
        self._power: float | None = None
        self._mark: tuple[float, float, float, float] | None = None  # counter, joules, seconds, elapsed

    def add(self, step: float, is_gap: bool, power: float | None, counter: float | None) -> None:
        self._elapsed += step
        if power is not None and not is_gap:
            self._joules += step * (power if self._power is None else (power + self._power) / 2)
            self._seconds += step
        self._power = power
        if counter is None:
            return
        if self._mark:
            last, joules, seconds, elapsed = self._mark
            if counter == last:  # It has not ticked yet, or never does.
                return
            if counter > last:  # It falls when the driver reloads.
                self._joules, self._seconds = joules + counter - last, seconds + self._elapsed - elapsed
        self._mark = counter, self._joules, self._seconds, self._elapsed

    def finish(self, step: float, is_gap: bool, duration: float) -> float | None:
        self.add(step, is_gap, self._power, None)
        return self._joules if self._seconds > (1 - _MOST_UNMEASURED) * duration else None
