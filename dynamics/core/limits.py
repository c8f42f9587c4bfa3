"""The memory and cores that this job may use, which under Slurm or Docker are less than the machine has."""

import functools
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# For each version of cgroups: its folder, its limit, its use, and the part of that which is only cached files.
_MEMORY_FILES = {
    "": ("", "memory.max", "memory.current", "inactive_file"),
    "memory": ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


@functools.cache
def cores() -> int:
    """The cores that this process's affinity and CPU quota allow."""
    import loky

    return int(loky.cpu_count())


def free_memory() -> int:
    """The bytes that can still be taken: the least that the machine, any cgroup above this job or an rlimit allows."""
    return max(0, min(psutil.virtual_memory().available, *_left_in_cgroups(), *_left_by_rlimits(), 2**63))


def _left_in_cgroups() -> Iterator[int]:
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controller, path = line.split(":", 2)
        if controller in _MEMORY_FILES:
            root, limit, use, cached = _MEMORY_FILES[controller]
            own = Path(path.lstrip("/"))
            for folder in (CGROUPS / root / part for part in (own, *own.parents)):
                with suppress(OSError, ValueError):  # not visible from here, or "max"
                    left = int((folder / limit).read_text()) - int((folder / use).read_text())
                    counts = dict(row.split() for row in (folder / "memory.stat").read_text().splitlines())
                    yield left + int(counts.get(cached, 0))


def _left_by_rlimits() -> Iterator[int]:
    process = psutil.Process()
    if hasattr(process, "rlimit"):
        for resource, field in ((psutil.RLIMIT_AS, "vms"), (psutil.RLIMIT_DATA, "data")):
            if (limit := process.rlimit(resource)[0]) != psutil.RLIM_INFINITY:
                yield limit - getattr(process.memory_info(), field)
