"""What a Slurm cluster needs beyond submitit: arrays that it accepts, cores for each task, and news of killed jobs."""

import re
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .errors import InputError

DEFAULT_MINUTES = 60
DEFAULT_ARRAY_SIZE = 1001
POLL_SECONDS = 30.0
MOST_TIMEOUTS = 20  # after which a job is not requeued again, since it may be making no progress
# From Slurm 22.05 to 23.02, srun does not inherit sbatch's --cpus-per-task.
_PASS_CORES = 'if [ -n "${SLURM_CPUS_PER_TASK:-}" ]; then export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK; fi'


def slurm_executor(logs: Path, settings: Mapping[str, str]) -> Any:
    """A submitit executor that gives `settings` to sbatch."""
    try:
        import submitit
    except ImportError:
        raise InputError(
            "--slurm needs the cluster extra. In the project's folder: pip install '.[cluster]'"
        ) from None
    if submitit.SlurmExecutor.affinity() < 0:
        raise InputError("--slurm needs Slurm's srun and sbatch on the PATH.")
    executor = submitit.SlurmExecutor(logs, max_num_timeout=MOST_TIMEOUTS)
    others: dict[str, str | bool] = {"time": str(DEFAULT_MINUTES), "requeue": True, **settings}
    executor.update_parameters(job_name="dynamics", additional_parameters=others, setup=[_PASS_CORES])
    return executor


def on_slurm(executor: Any) -> bool:
    """Whether an executor submits to Slurm, itself or through submitit's AutoExecutor."""
    return getattr(executor, "cluster", None) == "slurm" or type(executor).__name__ == "SlurmExecutor"


def most_jobs() -> int:
    """The size of the largest job array that the cluster takes."""
    found = re.search(r"MaxArraySize\s*=\s*(\d+)", _ask("scontrol", "show", "config") or "")
    return max(1, (int(found[1]) if found else DEFAULT_ARRAY_SIZE) - 1)


def wait_for(job: Any) -> None:
    """Return when a job has ended. submitit learns of a killed one from accounting, which not every cluster has."""
    asked, absences = time.monotonic(), 0
    while not job.done():
        time.sleep(min(1.0, POLL_SECONDS))
        if time.monotonic() - asked > POLL_SECONDS:
            queue, asked = _ask("squeue", "--me", "--noheader", "--array", "--format=%i"), time.monotonic()
            absences = 0 if queue is None or job.job_id in queue.split() else absences + 1
            # A shared disk can be slow to show the result of a job that has just ended.
            if absences > 2:
                raise RuntimeError(f"Job {job.job_id} left the queue with no result. See {job.paths.stderr}")


def _ask(*command: str) -> str | None:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout
    except OSError, subprocess.SubprocessError:
        return None
