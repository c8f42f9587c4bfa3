"""What needs real processes: kill -9, and DDP."""

import os
import socket
import subprocess
import sys
import time

import pandas as pd
import pytest
import torch
import xarray as xr
from safetensors.torch import load_file
from typer.testing import CliRunner

import dynamics as dy
from dynamics import vision
from dynamics.cli import app

COMMAND = [sys.executable, "-m", "dynamics", "train", "--device", "cpu"]


def test_after_kill_9_the_command_reports_so_far_and_resumes_to_the_same_numbers(recipe, tmp_path):
    file, out = (
        recipe(tmp_path / "recipe.toml", training={"steps": 40}, probe={"layers": "pooled"}),
        tmp_path / "out",
    )
    with subprocess.Popen([*COMMAND, file, "--out", out]) as process:
        while process.poll() is None and not (out / "checkpoints/run-0/step-12.safetensors").exists():
            time.sleep(0.002)
        process.kill()
    assert process.returncode == -9

    def run(*more):
        ran = CliRunner().invoke(app, ["train", str(file), "--device", "cpu", "--out", str(out), *more])
        assert ran.exit_code == 0, ran.exception
        return ran.output

    assert "Training is not over" in run("--report-only")
    printed = run("--select", "0.5")
    unbroken = vision.train(file, out=tmp_path / "unbroken", device="cpu")
    xr.testing.assert_equal(dy.load(out / "result.nc")[list(unbroken.variables)], unbroken)
    for name in ("shape_bias", "accuracy"):
        assert pd.read_csv(out / f"{name}.csv")["passes"].max() == pytest.approx(unbroken["passes"].max())
    chosen = next(pd.read_csv(out / "selection.csv").itertuples())
    assert f"run-{chosen.run}/step-{chosen.epoch:02d}.safetensors" in printed
    figures = {
        "bias",
        "bias_densities",
        "bias_fluctuation",
        "accuracy",
        "matching_accuracy",
        "matching_bias",
    }
    assert figures <= {path.stem for path in out.glob("*.png")}
    assert {path.suffix for path in (out / "checkpoints").glob("*/*")} <= {".safetensors", ""}


@pytest.mark.skipif(sys.platform != "linux", reason="names the loopback interface")
def test_two_processes_with_ddp_train_the_network_that_one_does(recipe, tmp_path):
    training = {
        "optimiser": "sgd",
        "precision": "float32",
        "batch": 13,
        "replica_batch": 4,
        "steps": 4,
        "clip": 1.0,
    }
    file = recipe(tmp_path / "recipe.toml", runs=1, training=training, probe={"layers": "pooled"})
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    launch = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    subprocess.run(
        [sys.executable, *launch, *COMMAND[1:], file, "--out", tmp_path / "two"],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo", "PYTHONWARNINGS": "error:`broadcast_buffers`"},
        check=True,
        timeout=300,
    )
    alone = vision.train(file, out=tmp_path / "one", device="cpu")
    one, two = (
        load_file(tmp_path / name / "checkpoints/run-0/step-4.safetensors") for name in ("one", "two")
    )
    torch.testing.assert_close(two, one, atol=1e-4, rtol=1e-3)
    xr.testing.assert_allclose(dy.load(tmp_path / "two/result.nc")["loss"], alone["loss"], atol=1e-4)


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_forked_workers_with_two_threads_do_not_wait_for_their_parents(recipe, tmp_path):
    file = recipe(tmp_path / "recipe.toml", runs=1, training={"threads": 2, "steps": 1}, matching={"nets": 0})
    script = """if True:
        import multiprocessing, signal, sys, torch
        from concurrent.futures import ProcessPoolExecutor
        from dynamics import vision
        from dynamics.vision.training import hardware

        hardware.cores = lambda: 2
        torch.set_num_threads(2)
        torch.ones(2**22).exp()
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork"), signal.alarm, (90,)) as pool:
            print(vision.train(sys.argv[1], out="out", device="cpu", executor=pool).attrs["finished_runs"])
    """
    done = subprocess.run([sys.executable, "-c", script, file], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == ["1"], done.stderr
