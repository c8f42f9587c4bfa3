import copy

import numpy as np
import pytest
import torch
import xarray as xr

import dynamics as dy
from dynamics import vision
from dynamics.vision.stimuli import images

HALF = {"size": 32, "mean": 0.5, "std": 0.5}


def make():
    return vision.SmallInception(4, width=4, drop_rate=0.2)


def train(seed, triples, record=True):
    torch.manual_seed(seed)
    model, states = make(), {}
    recorder = record and vision.BiasRecorder(vision.load(model, **HALF), triples, every=2, run=seed)
    optimiser = torch.optim.SGD(model.parameters(), 0.1)
    for step in range(5):
        if step % 2 == 0:
            states[step] = copy.deepcopy(model.state_dict())
        if step < 4:
            optimiser.zero_grad()
            model(torch.randn(8, 3, 32, 32)).square().mean().backward()
            optimiser.step()
            recorder and recorder.step()
    return states, recorder and recorder.result()


def test_checkpoints_and_the_recorder_agree_with_probing_each_network(objects, tmp_path, monkeypatch):
    runs = [train(seed, objects) for seed in range(3)]
    for seed, (states, _) in enumerate(runs):
        (tmp_path / f"seed{seed}").mkdir()
        for step, state in states.items():
            saved = {
                "state_dict": {f"model.{key}": value for key, value in state.items()},
                "global_step": step,
            }
            for name in (f"epoch={9 - step}", "last"):
                torch.save(saved, tmp_path / f"seed{seed}/{name}.ckpt")
    read, decoded = images.read_image, []
    monkeypatch.setattr(images, "read_image", lambda *given: decoded.append(1) or read(*given))
    found = vision.probe_checkpoints(
        tmp_path / "*/*.ckpt", objects, build=make, accuracy=lambda model: 0.25, **HALF
    )
    assert len(decoded) == len(objects.images)
    assert found["shape_bias"].dims == ("run", "epoch", "probe_set", "layer")
    assert found["epoch"].values.tolist() == [0, 2, 4] and (found["accuracy"] == 0.25).all()
    recorded = xr.concat([result for _, result in runs], "run")
    np.testing.assert_allclose(recorded["margin"], found["margin"], atol=1e-5)
    one = vision.shape_bias(vision.load(found["checkpoint"][1, 2].item(), architecture=make, **HALF), objects)
    np.testing.assert_allclose(found["margin"][1, 2, 0], one["margin"], atol=1e-6)
    assert found["shape_bias"][1, 2].item() == one["shape_bias"]

    dy.save(found, tmp_path / "a.nc")
    for result in (dy.load(tmp_path / "a.nc"), recorded):
        assert dy.bias_windows(result)["mean"].sel(window="end").item() == pytest.approx(
            found["shape_bias"][:, -1].mean()
        )
        assert dy.bias_emergence(result).sizes["run"] == 3
        assert np.isfinite(dy.bias_fluctuation(result)["between_sd"]).all()
        assert len(dy.plot.population_bias(result).lines) > 3
    assert dy.select_for_bias(found, 0.5)["accuracy"] == 0.25


def test_the_recorder_leaves_training_as_it_was(objects):
    torch.testing.assert_close(train(0, objects)[0], train(0, objects, record=False)[0], atol=0, rtol=0)


@pytest.mark.parametrize("name", ["step-{}.pt", "resnet18_iter{}.pth", "{}.pt", "checkpoint-{}/weights.pt"])
def test_steps_are_read_from_names_and_ordered_as_numbers(name, objects, tmp_path):
    for step in (100, 20):
        (tmp_path / name.format(step)).parent.mkdir(exist_ok=True)
        torch.save(make().state_dict(), tmp_path / name.format(step))
    found = vision.probe_checkpoints(tmp_path, objects.subset(slice(4)), build=make, **HALF)
    assert (found["epoch"].values.tolist(), found.sizes["run"]) == ([20, 100], 1)


def test_seeds_in_one_folder_are_taken_neither_for_steps_nor_for_one_run(objects, tmp_path):
    options = {"triples": objects.subset(slice(4)), "build": make, **HALF}
    for name in ("seed1", "seed2", "a_step5", "b_step5", "b_step9"):
        torch.save(make().state_dict(), tmp_path / f"{name}.pt")
    with pytest.raises(dy.InputError, match="does not say at which step"):
        vision.probe_checkpoints(tmp_path / "seed*", **options)
    with pytest.raises(dy.InputError, match="both step 5 of one run"):
        vision.probe_checkpoints(tmp_path / "*step*", **options)
    found = vision.probe_checkpoints({run: tmp_path / f"{run}_*" for run in "ab"}, **options)
    assert found["shape_bias"].isnull().squeeze().values.tolist() == [[False, True], [False, False]]


def test_the_checkpoints_of_train_give_what_train_recorded(objects, tmp_path):
    recipe = {
        "runs": 1,
        "naming": {"shapes": 4, "images": 60},
        "model": {"size": 32, "options": {"width": 4}},
        "training": {"steps": 2},
        "matching": {"nets": 0},
    }
    trained = vision.train(recipe, out=tmp_path, triples=objects)
    found = vision.probe_checkpoints(tmp_path / "checkpoints/*/step-*", objects)
    for name in ("shape_bias", "margin", "objects", "triple_set"):
        assert found[name].dims == trained[name].dims
    np.testing.assert_array_equal(found["epoch"], trained["epoch"])
    np.testing.assert_allclose(found["margin"], trained["margin"], atol=1e-4)
