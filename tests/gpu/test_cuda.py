"""A real GPU against the CPU. `make gpu` runs these, and without a GPU they skip."""

import copy
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
import xarray as xr
from safetensors.torch import load_file
from torch.nn.utils import parameters_to_vector

from dynamics import vision
from dynamics.vision.training.episodes import EpisodeSampler, episode_accuracy
from dynamics.vision.training.hardware import Worker, using
from dynamics.vision.training.matching_run import episodic_steps
from dynamics.vision.training.naming_set import naming_set
from dynamics.vision.training.recipe import Matching
from dynamics.vision.training.trainer import Trainer

CPU = torch.device("cpu")
# The relative error of an update, in which a rounded input can switch a ReLU.
TOLERANCE = {"float32": 2e-3, "mixed": 0.35}


@pytest.fixture
def network(gpu):
    torch.manual_seed(0)
    model = vision.SmallInception(15, width=16)
    model(torch.rand(8, 3, 32, 32))
    return vision.load(model.eval(), size=32, mean=0.5, std=0.5)


def error(found, expected):
    found, expected = (torch.as_tensor(np.array(one)).double() for one in (found, expected))
    return float((found - expected).norm() / expected.norm())


def update(recipe, device, together=None):
    """How a recipe's steps change the weights."""
    worker = Worker(device)
    with using(worker, 1):
        trainer = Trainer(recipe, naming_set(recipe.naming, 32, 0).on(device), 0, worker, together=together)
        start = parameters_to_vector(weight.detach().contiguous() for weight in trainer.model.parameters())
        list(trainer.steps())
    return (parameters_to_vector(w.detach().contiguous() for w in trainer.model.parameters()) - start).cpu()


def test_float32_probes_give_the_cpus_margins(gpu, tf32, network, triples):
    here, there = (
        vision.shape_bias(network, triples, layer=["stem", "pooled"], precision="float32", device=device)
        for device in (CPU, gpu)
    )
    assert error(there["margin"], here["margin"]) < 1e-4


def test_screening_in_bfloat16_makes_the_cpus_choices(gpu, tf32, network, triples):
    here = vision.shape_bias(network, triples, precision="float32", device=CPU)
    there = vision.shape_bias(network, triples, device=gpu)
    assert np.array_equal(there["margin"] > 0, here["margin"] > 0)


@pytest.mark.parametrize("optimiser", ["sgd", "rmsprop", "adamw"])
def test_steps_change_the_weights_as_on_the_cpu(gpu, tf32, precision, small, optimiser, monkeypatch):
    scaler = torch.GradScaler  # whose first steps would otherwise be skipped while it finds its scale
    monkeypatch.setattr(torch, "GradScaler", lambda *args, **options: scaler(*args, 256.0, **options))
    found = update(small(precision, optimiser=optimiser, steps=1), gpu)
    expected = update(small(optimiser=optimiser, steps=1), CPU)
    if optimiser == "adamw":  # its first step is the sign of the gradient
        assert (found.sign() == expected.sign()).double().mean() > (0.99 if precision == "float32" else 0.85)
    else:
        assert error(found, expected) < TOLERANCE[precision]


def test_replicas_together_give_the_update_of_one_at_a_time(gpu, small):
    recipe = small(drop_rate=0.3, steps=2)
    assert error(update(recipe, gpu, together=4), update(recipe, gpu, together=1)) < TOLERANCE["float32"]


@pytest.mark.parametrize("optimiser", ["sgd", "rmsprop", "adamw"])
@pytest.mark.parametrize("resident", [True, False])
def test_a_step_never_waits_for_the_device(gpu, precision, small, optimiser, resident):
    if gpu.type != "cuda":
        pytest.skip("only CUDA reports its waits")
    recipe = small(precision, drop_rate=0.2, optimiser=optimiser)
    images = naming_set(recipe.naming, 32, 0)
    steps = Trainer(recipe, images.on(gpu) if resident else images, 0, Worker(gpu)).steps()
    next(steps)
    torch.cuda.set_sync_debug_mode("error")
    try:
        assert list(steps) == [2, 3, 4]
    finally:
        torch.cuda.set_sync_debug_mode("default")


def test_a_resumed_run_ends_where_an_unbroken_one_does(
    gpu, deterministic, precision, small, triples, tmp_path, monkeypatch
):
    recipe, save = small(precision, drop_rate=0.2, steps=8), Trainer.save
    options = {"triples": triples, "device": str(gpu)}

    def save_and_stop(trainer, path):
        save(trainer, path)
        raise KeyboardInterrupt

    unbroken = vision.train(recipe, out=tmp_path / "unbroken", **options)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "save", save_and_stop)
        vision.train(recipe, out=tmp_path / "broken", **options)
    resumed = vision.train(recipe, out=tmp_path / "broken", **options)
    assert resumed.attrs["device"] == gpu.type
    xr.testing.assert_allclose(resumed[["loss", "margin"]], unbroken[["loss", "margin"]], atol=5e-3)
    model = vision.load(tmp_path / "broken/checkpoints/run-0/step-8.safetensors")
    on_cpu = vision.shape_bias(model, triples, precision="float32", device=CPU)["margin"]
    assert error(resumed["margin"][0, -1, 0], on_cpu.squeeze()) < 1e-4


def test_matching_nets_learn_as_on_the_cpu(gpu, tf32, precision):
    rng, labels = np.random.default_rng(0), np.repeat(np.arange(100), 10)
    signal = rng.normal(size=(100, 16))[labels] + 0.2 * rng.normal(size=(1000, 16))
    features = torch.tensor(np.hstack([signal, 2 * rng.normal(size=(1000, 16))]), dtype=torch.float32)
    torch.manual_seed(0)
    start, episodes, scores = vision.MatchingNet(32), EpisodeSampler(labels, 5).draw(rng, 500), []
    start.standardise(features)
    for device, numbers in (CPU, "float32"), (gpu, precision):
        net, rows = copy.deepcopy(start).to(device), features.to(device)
        with using(Worker(device), 1):
            list(episodic_steps(net, rows, labels, Matching(steps=40), np.random.default_rng(1), numbers))
            scores.append(episode_accuracy(net, rows, episodes))
    assert scores[1] == pytest.approx(scores[0], abs=0.03)
    assert scores[1] > episode_accuracy(None, features, episodes) + 0.05


def test_a_matching_nets_margins_are_the_cpus(gpu, tf32, network, triples):
    network.matcher = vision.MatchingNet(128)
    here = vision.shape_bias(network, triples, device=CPU)["margin"]
    there = vision.shape_bias(copy.deepcopy(network).to(gpu), triples, device=gpu)["margin"]
    assert error(there, here) < 2e-4


def test_the_recorders_give_the_cpus_numbers(gpu, tf32, network, triples):
    data, found = vision.hierarchy_images(per_class=2, pixels=32), []
    for model in (network, copy.deepcopy(network).to(gpu)):
        modes = vision.ModeRecorder(model, data.task, (data.images, data.labels), every=1, per_class=2)
        bias = vision.BiasRecorder(model, triples, every=1, precision="float32")
        modes.step(), bias.step()
        found.append([modes.result()["mode_strength"], bias.result()["margin"]])
    assert error(found[1][0], found[0][0]) < 1e-2  # it measures the model under the user's own flags
    assert error(found[1][1], found[0][1]) < 1e-4


def test_inception_v3_starts_in_every_precision(gpu, precision, small, triples):
    recipe = small(precision, nets=0, optimiser="rmsprop", steps=2, batch=8, replica_batch=4, auxiliary=0.4)
    recipe = replace(recipe, model=replace(recipe.model, architecture="inception_v3", size=299, options=()))
    if gpu.type != "cuda":
        pytest.skip("too slow for a CPU")
    assert np.isfinite(vision.train(recipe, triples=triples, device=str(gpu))["loss"]).all()


def test_two_gpus_train_the_network_that_one_does(gpu, tmp_path):
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    (file := tmp_path / "recipe.toml").write_text(
        "runs = 1\nnaming = {shapes = 6, images = 120}\nmodel = {size = 32, options = {width = 8}}\n"
        'training = {steps = 2, replica_batch = 8, optimiser = "sgd", precision = "float32"}\nmatching.nets = 0'
    )
    launch = ["torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    subprocess.run(
        [sys.executable, "-m", *launch, "-m", "dynamics", "train", file, "--out", tmp_path / "two"],
        env=os.environ | {"NCCL_SOCKET_IFNAME": "lo", "GLOO_SOCKET_IFNAME": "lo"},
        check=True,
        timeout=120,
    )
    vision.train(file, out=tmp_path / "one", device=str(gpu))
    one, two = (
        load_file(tmp_path / name / "checkpoints/run-0/step-2.safetensors") for name in ("one", "two")
    )
    torch.testing.assert_close(two, one, atol=1e-4, rtol=1e-3)
