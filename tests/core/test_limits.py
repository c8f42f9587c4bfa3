import subprocess
import sys

import pytest

from dynamics.core import limits


@pytest.mark.parametrize(
    ("line", "folder", "names"),
    [
        ("0::/slurm/job/step", "slurm/job", ("memory.max", "memory.current", "inactive_file")),
        (
            "4:memory:/docker/a1",
            "memory",
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
        ),
    ],
)
def test_free_memory_is_what_a_cgroup_above_the_job_leaves(line, folder, names, tmp_path, monkeypatch):
    (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "own").write_text(f"3:cpu,cpuacct:/\n{line}\n")
    for name, text in {names[0]: "1000", names[1]: "700", "memory.stat": f"anon 5\n{names[2]} 200\n"}.items():
        (tmp_path / folder / name).write_text(text)
    monkeypatch.setattr(limits, "CGROUPS", tmp_path)
    monkeypatch.setattr(limits, "OWN_CGROUPS", tmp_path / "own")
    assert limits.free_memory() == 500


@pytest.mark.skipif(sys.platform != "linux", reason="sets an affinity")
def test_rlimits_and_affinity_are_seen():
    script = """if True:
        import os, resource
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
        from dynamics.core import limits
        print(limits.cores(), 0 < limits.free_memory() < 10**9)
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["1", "True"]
