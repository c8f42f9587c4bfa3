"""The CUDA paths on fake tensors. These catch mixed devices and count operations, and check no number."""

from pathlib import Path

import numpy as np
import pytest
import torch

from dynamics import vision
from dynamics.vision.training.hardware import Worker, using
from dynamics.vision.training.image_set import ImageSet
from dynamics.vision.training.matching_run import episodic_steps
from dynamics.vision.training.naming_set import naming_set
from dynamics.vision.training.trainer import Trainer

CUDA = torch.device("cuda:0")
PAPER = vision.read_recipe(Path(__file__).parents[2] / "vision" / "imagenet.toml")


def test_the_stand_in_refuses_mixed_devices_and_notices_waits(fake_cuda):
    there = torch.ones(3).to(CUDA)
    there.sum().item()
    assert len(fake_cuda.waits) == 2
    with pytest.raises(RuntimeError, match="device"):
        there + torch.ones(3)


@pytest.mark.parametrize(
    ("precision", "optimiser", "resident"),
    [
        ("float32", "sgd", True),
        ("bfloat16", "adamw", True),
        *(("float16", name, False) for name in ("sgd", "rmsprop")),
    ],
    indirect=["precision"],
)
def test_a_step_never_waits_for_the_device(fake_cuda, small, precision, optimiser, resident):
    recipe = small(precision, drop_rate=0.2, optimiser=optimiser)
    images = naming_set(recipe.naming, 32, 0)
    with using(Worker(CUDA), 1):
        trainer = Trainer(recipe, images.on(CUDA) if resident else images, 0, Worker(CUDA))
        steps = trainer.steps()
        next(steps)
        fake_cuda.reset()
        next(steps)
    assert trainer.together >= 4
    assert fake_cuda.kernels > 100
    assert not fake_cuda.waits
    assert fake_cuda.stream.wait_event.call_count == 2


def test_a_matching_nets_step_never_waits_for_the_device(fake_cuda, small, precision):
    net, features = vision.MatchingNet(8).to(CUDA), torch.rand(60, 8).to(CUDA)
    steps = episodic_steps(
        net, features, np.arange(60) // 6, small().matching, np.random.default_rng(0), precision
    )
    fake_cuda.reset()
    assert list(steps) == [1, 2]
    assert fake_cuda.kernels > 50
    assert not fake_cuda.waits


def test_the_papers_step_takes_under_a_tenth_of_the_61_000_operations_of_one_replica_at_a_time(fake_cuda):
    pixels = torch.empty(1600, 3, 342, 342, dtype=torch.uint8, device=CUDA)
    images = ImageSet(np.arange(1600)[:, None] % 882, np.zeros(1600), [882], [1.0], [], 342, [], pixels)
    trainer = Trainer(PAPER, images, 0, Worker(CUDA))
    fake_cuda.reset()
    next(trainer.steps())
    assert trainer.together >= 25
    assert not fake_cuda.waits
    assert fake_cuda.kernels < 6100


def test_a_population_trains_resumes_and_gets_its_matching_nets(
    fake_cuda, small, triples, tmp_path, monkeypatch
):
    save = Trainer.save

    def save_and_stop(trainer, path):
        save(trainer, path)
        raise KeyboardInterrupt

    recipe = small("mixed", optimiser="adamw")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "save", save_and_stop)
        vision.train(recipe, out=tmp_path, triples=triples)
    result = vision.train(recipe, out=tmp_path, triples=triples)
    assert [result.attrs[name] for name in ("device", "computed_in", "finished_runs")] == [
        "cuda",
        "bfloat16",
        1,
    ]


@pytest.mark.parametrize("precision", ["auto", "float32"])
def test_a_probe_runs_on_the_device_and_leaves_the_model_where_it_was(fake_cuda, triples, precision):
    model = vision.load(vision.SmallInception(10, width=16), size=32, mean=0.5, std=0.5)
    found = vision.shape_bias(model, triples, precision=precision)
    assert found.attrs["device"].startswith("cuda")
    assert fake_cuda.operations[torch.ops.aten.convolution.default]
    assert not any(weight.is_cuda for weight in model.parameters())


def test_the_recorders_follow_a_model_on_the_device(fake_cuda, triples):
    data = vision.hierarchy_images(per_class=2, pixels=32)
    model = vision.load(vision.SmallInception(15, width=4).to(CUDA), size=32, mean=0.5, std=0.5)
    modes = vision.ModeRecorder(model, data.task, (data.images, data.labels), every=1, per_class=2)
    for recorder in (modes, vision.BiasRecorder(model, triples, every=1)):
        fake_cuda.reset()
        recorder.step()
        assert recorder.result()["epoch"].values.tolist() == [0, 1]
        assert fake_cuda.operations[torch.ops.aten.convolution.default]


def test_float32_is_not_rounded_to_tf32_and_the_users_flags_stay(
    deterministic, tf32, fake_cuda, small, triples
):
    seen, products = set(), ("convolution", "convolution_backward", "mm", "addmm", "bmm")

    def watch(func):
        if func.overloadpacket.__name__ in products:
            seen.add((*tf32()[2:5], torch.backends.cudnn.deterministic))

    model = vision.load(vision.SmallInception(10, width=4), size=32, mean=0.5, std=0.5)
    model.matcher = vision.MatchingNet(32)
    fake_cuda.watch = watch
    vision.shape_bias(model.to(CUDA), triples)
    vision.train(small(steps=1, replica_batch=32, nets=0), triples=triples)
    assert seen == {("ieee", "ieee", "ieee", True)}
