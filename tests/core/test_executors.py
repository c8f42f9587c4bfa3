import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import xarray as xr

import dynamics as dy
from dynamics.core.executors import run_cells


@pytest.mark.parametrize("threads", [0, 2])
def test_a_failed_cell_loses_no_other_and_a_rerun_does_only_what_is_missing(threads, tmp_path):
    calls, broken = [], {2}

    def square(value):
        calls.append(value)
        if value in broken:
            raise RuntimeError("node lost")
        return xr.Dataset({"square": value**2})

    cells = {f"../cell {value}": (value,) for value in (1, 2, 3)}
    executor = ThreadPoolExecutor(threads) if threads else None
    with pytest.raises(dy.CellError, match=r"1 of 3.*node lost") as error:
        run_cells(square, cells, executor, tmp_path)
    assert list(error.value.finished) == ["../cell 1", "../cell 3"]
    calls.clear(), broken.clear()
    assert [cell.square for cell in run_cells(square, cells, executor, tmp_path).values()] == [1, 4, 9]
    assert calls == [2]
    assert len(list(tmp_path.iterdir())) == 3
    assert run_cells(square, {"../cell 1": (5,)}, executor, tmp_path)["../cell 1"].square == 25


def test_a_killed_submitit_job_loses_no_other(tmp_path):
    pytest.importorskip("submitit")
    script = """if True:
        import os, submitit, xarray as xr, dynamics as dy
        from dynamics.core.executors import run_cells

        def cell(value):
            if value == 2:
                os.kill(os.getpid(), 9)
            return xr.Dataset({"value": value})

        executor = submitit.LocalExecutor("logs")
        submitit.Job._results_timeout_s = 1
        try:
            run_cells(cell, {"one": (1,), "two": (2,)}, executor, "store")
        except dy.CellError as error:
            print(*error.failed, error.finished["one"].value.item())
    """
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, timeout=120
    )
    assert done.stdout.split() == ["two", "1"], done.stderr
    assert [dy.load(path).value for path in (tmp_path / "store").iterdir()] == [1]
