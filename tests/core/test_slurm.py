"""Against stand-ins for Slurm's commands: a cluster with small arrays and no accounting."""

import os
import subprocess
import sys

import pytest

SBATCH = r"""#!/bin/bash
cp "$1" "$(dirname "$0")/script"
last=$(sed -n 's/^#SBATCH --array=0-\([0-9]*\).*/\1/p' "$1")
touch "$(dirname "$0")/running"
(for task in $(seq 0 "$last"); do
  SLURM_JOB_ID=$((70 + task)) SLURM_ARRAY_JOB_ID=7 SLURM_ARRAY_TASK_ID=$task SLURM_CPUS_PER_TASK=3 bash "$1"
done; rm "$(dirname "$0")/running") >/dev/null 2>&1 &
echo "Submitted batch job 7"
"""
COMMANDS = {
    "sbatch": SBATCH,
    "srun": '#!/bin/bash\nwhile [[ $1 != *python* ]]; do shift; done\n"$@"\n',
    "scontrol": "#!/bin/sh\necho 'MaxArraySize            = 4'\n",
    "sacct": "#!/bin/sh\necho 'Slurm accounting storage is disabled' >&2\nexit 1\n",
    "squeue": '#!/bin/sh\nif [ -e "$(dirname "$0")/running" ]; then echo 7_0 7_1 7_2; fi\n',
}
SCRIPT = """if True:
    import os, pathlib, xarray as xr, dynamics as dy
    from dynamics.core import slurm
    from dynamics.core.executors import run_cells

    def cell(value):
        if value == 6:
            os.kill(os.getpid(), 9)
        return xr.Dataset({"cores": int(os.environ["SRUN_CPUS_PER_TASK"])})

    slurm.POLL_SECONDS = 0.05
    try:
        run_cells(cell, {str(n): (n,) for n in range(7)}, slurm.slurm_executor(pathlib.Path("logs"), {}))
    except dy.CellError as error:
        print(*error.failed, len(error.finished), error.finished["0"].cores.item(), "left the queue" in str(error))
"""


def run_on_cluster(script, commands, folder):
    pytest.importorskip("submitit")
    for name, text in commands.items():
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    environment = os.environ | {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.run(
        [sys.executable, "-c", script],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        timeout=120,
    )


def test_cells_are_bundled_to_fit_an_array_get_their_cores_and_a_killed_job_is_noticed(tmp_path):
    done = run_on_cluster(SCRIPT, COMMANDS, tmp_path)
    assert done.stdout.split()[-4:] == ["6", "6", "3", "True"], done.stderr
    assert "--array=0-2" in (tmp_path / "script").read_text()


def test_a_job_that_reaches_its_time_limit_is_requeued_and_does_only_what_is_left(tmp_path):
    again = 'until rm -f requeued; SLURM_JOB_ID=7 bash "$1"; [ ! -e requeued ]; do :; done'
    commands = COMMANDS | {
        "sbatch": f'#!/bin/bash\ncp "$1" script\n({again}) >/dev/null 2>&1 &\necho "Submitted batch job 7"\n',
        "scontrol": "#!/bin/sh\nif [ $1 = requeue ]; then touch requeued; else echo 'MaxArraySize = 2'; fi\n",
        "squeue": "#!/bin/sh\necho 7\n",
    }
    script = """if True:
        import os, pathlib, signal, xarray as xr
        from dynamics.core import slurm
        from dynamics.core.executors import run_cells

        def cell(value):
            with open("begun", "a") as begun:
                begun.write(value)
            if pathlib.Path("begun").read_text() == "ab":
                signal.raise_signal(signal.SIGUSR2)  # Slurm's notice of the time limit
            return xr.Dataset({"value": value})

        executor = slurm.slurm_executor(pathlib.Path("logs"), {"time": "1"})
        print(*run_cells(cell, {"a": ("a",), "b": ("b",)}, executor, "store"))
    """
    done = run_on_cluster(script, commands, tmp_path)
    assert done.stdout.split()[-2:] == ["a", "b"], done.stderr
    assert (tmp_path / "begun").read_text() == "abb"
    assert all(
        word in (tmp_path / "script").read_text() for word in ("--requeue", "--signal=USR2@", "--time=1\n")
    )
