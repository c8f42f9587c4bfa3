import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import filelock
import numpy as np
import pytest
import torch
import xarray as xr
from PIL import Image
from safetensors.torch import load_file

import dynamics as dy
from dynamics import vision
from dynamics.vision.training import hardware, one_run


def weights(out, run=0):
    return load_file(sorted((out / "checkpoints" / f"run-{run}").glob("step-*"))[-1])


def test_results_are_in_the_schema_and_survive_a_file(trained, tmp_path):
    out, result = trained
    assert result["shape_bias"].dims == ("run", "epoch", "probe_set", "layer")
    assert result["accuracy"].dims == ("run", "epoch")
    assert result["epoch"].values.tolist() == [0, 4, 8]
    assert all(variable.notnull().all() for variable in result.data_vars.values())
    assert not np.array_equal(result["margin"][0], result["margin"][1])
    dy.save(result, tmp_path / "result.nc")
    xr.testing.assert_identical(dy.load(tmp_path / "result.nc"), vision.read_population(out))


def test_every_checkpoint_loads_and_gives_the_bias_recorded_for_it(trained, pictures):
    out, result = trained
    triples = vision.read_triples(pictures / "triples.csv")
    files = sorted(out.glob("checkpoints/run-1/*.safetensors"))
    assert len(files) == 4
    for file in files:
        model = vision.load(file)
        recorded = model.recorded
        for layer, bias in recorded["shape_bias"][triples.name].items():
            assert vision.shape_bias(model, triples, layer=layer)["shape_bias"].item() == pytest.approx(bias)
            if "matching_net" in recorded:
                assert result["matching_shape_bias"][1, 0, -1].item() == bias
            else:
                assert result["shape_bias"].sel(run=1, epoch=recorded["epoch"], layer=layer).item() == bias


def test_probing_does_not_disturb_training_nor_training_the_callers_state(trained, recipe, tmp_path):
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    vision.train(recipe(), out=tmp_path, runs=1, probe_every=1, device="cpu")
    torch.testing.assert_close(weights(tmp_path), weights(trained[0]), rtol=0, atol=0)
    assert torch.equal(state, torch.get_rng_state())
    assert threads == torch.get_num_threads()


def test_threads_give_the_serial_numbers(trained, recipe, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        xr.testing.assert_identical(
            vision.train(recipe(), out=tmp_path, device="cpu", executor=pool), trained[1]
        )


def test_submitit_gives_the_serial_numbers(trained, recipe, tmp_path):
    executor = pytest.importorskip("submitit").LocalExecutor(tmp_path / "logs")
    found = vision.train(recipe(), out=tmp_path / "out", runs=1, device="cpu", executor=executor)
    xr.testing.assert_equal(found, trained[1].isel(run=[0]))


def test_streamed_images_from_an_archive_give_the_same_numbers(trained, recipe, pictures, tmp_path):
    archive = shutil.make_archive(str(tmp_path / "all"), "zip", pictures, "images")
    found = vision.train(
        recipe(data={"memory_gb": 0}), out=tmp_path / "out", data=archive, runs=1, device="cpu"
    )
    xr.testing.assert_equal(found, trained[1].isel(run=[0]))


@pytest.mark.parametrize("optimiser", ["adamw", "sgd", "rmsprop"])
def test_an_interrupted_run_reports_so_far_and_resumes_between_probes(
    recipe, tmp_path, monkeypatch, optimiser
):
    settings = recipe(runs=1, training={"optimiser": optimiser}, matching={"nets": 0})
    unbroken = vision.train(settings, out=tmp_path / "unbroken", device="cpu")
    save, saved = one_run.Trainer.save, []

    def save_and_stop(trainer, path):
        save(trainer, path)
        saved.append(trainer.step)
        if trainer.step == 5:
            raise KeyboardInterrupt

    monkeypatch.setattr(one_run, "SAVE_SECONDS", -1)
    monkeypatch.setattr(one_run.Trainer, "save", save_and_stop)
    with pytest.raises(KeyboardInterrupt):
        vision.train(settings, out=tmp_path / "broken", device="cpu")
    so_far = vision.read_population(tmp_path / "broken")
    assert so_far["accuracy"].notnull().values.tolist() == [[True, True, False]]
    assert so_far.attrs["finished_runs"] == 0
    xr.testing.assert_identical(vision.train(settings, out=tmp_path / "broken", device="cpu"), unbroken)
    assert saved == list(range(1, 8))


def test_a_different_recipe_or_different_images_are_refused(trained, recipe, pictures, tmp_path):
    out = trained[0]
    before = {path: path.stat().st_mtime_ns for path in out.rglob("*.safetensors")}
    with pytest.raises(dy.InputError, match=r"training\.steps was 8, and is now 9"):
        vision.train(recipe(), out=out, steps=9)
    moved = shutil.copytree(pictures / "images", tmp_path / "moved")
    xr.testing.assert_equal(vision.train(recipe(), out=out, data=moved), trained[1])
    Image.new("RGB", (32, 32)).save(moved / "shape0" / "0.png")
    with pytest.raises(dy.InputError, match="the images are not the same"):
        vision.train(recipe(), out=out, data=moved)
    assert before == {path: path.stat().st_mtime_ns for path in out.rglob("*.safetensors")}


def test_two_processes_cannot_train_one_run(recipe, tmp_path):
    vision.train(recipe(runs=1), out=tmp_path, steps=1)
    with (
        filelock.FileLock(tmp_path / "checkpoints/run-0/.lock"),
        pytest.raises(dy.InputError, match="Another"),
    ):
        vision.train(recipe(runs=1), out=tmp_path, steps=1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": {"architecture": "no_such_net"}}, "no_such_net"),
        ({"model": {"options": {"depth": 3}}}, "depth"),
        ({"probe": {"layers": ["nowhere"]}}, "nowhere"),
        ({"training": {"auxiliary": 0.4}}, "aux_logits"),
        ({"data": {"held_out": 5}}, "at least 2 classes"),
        ({"matching": {"shots": 9}}, "10 training images each"),
    ],
)
def test_a_recipe_that_cannot_work_is_refused_before_anything_is_written(recipe, tmp_path, changes, message):
    with pytest.raises(dy.InputError, match=message):
        vision.train(recipe(**changes), out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_broken_image_is_named_and_can_be_removed(recipe, pictures, tmp_path):
    images = shutil.copytree(pictures / "images", tmp_path / "images")
    (images / "shape2" / "bad.png").write_bytes(b"not an image")
    with pytest.raises(dy.InputError, match=r"bad\.png"):
        vision.train(recipe(runs=1), out=tmp_path / "out", data=images, steps=1)
    (images / "shape2" / "bad.png").unlink()
    assert (
        vision.train(recipe(runs=1), out=tmp_path / "out", data=images, steps=1).attrs["finished_runs"] == 1
    )


def test_a_timm_transformer_trains_and_loads(recipe, pictures, tmp_path):
    settings = recipe(runs=1, matching={"nets": 0})
    settings["model"] = {"architecture": "vit_tiny_patch16_224", "size": 32, "options": {"depth": 1}}
    result = vision.train(settings, out=tmp_path, steps=2)
    model = vision.load(tmp_path / "checkpoints/run-0/step-2.safetensors")
    found = vision.shape_bias(model, vision.read_triples(pictures / "triples.csv"), precision="float32")
    np.testing.assert_allclose(found["margin"].squeeze(), result["margin"][0, -1, 0], atol=1e-4)


@pytest.mark.parametrize(("reliability", "low", "high"), [([1, 0], 0.85, 1), ([0, 1], 0, 0.1)])
def test_the_bias_follows_what_the_names_follow(tmp_path, pictures, reliability, low, high):
    settings = {
        "runs": 1,
        "naming": {"shapes": 10, "colours": 8, "images": 400, "reliability": reliability, "held_out": 0},
        "model": {"size": 32, "options": {"width": 8}},
        "training": {"steps": 400, "learning_rate": 0.01},
        "matching": {"nets": 0},
    }
    result = vision.train(settings, out=tmp_path, triples=pictures / "triples.csv", probe_every=400)
    assert result["accuracy"][0, -1] > 0.6
    assert low <= result["shape_bias"][0, -1].item() <= high


@pytest.mark.parametrize("name", ["step-4", "step-8", "matching-0"])
def test_a_damaged_checkpoint_is_named_and_once_deleted_is_made_again(trained, recipe, tmp_path, name):
    out = shutil.copytree(trained[0], tmp_path / "out")
    (file := out / f"checkpoints/run-1/{name}.safetensors").write_bytes(b"damaged")
    with pytest.raises(dy.InputError, match=f"{name}.*Delete it"):
        vision.read_population(out)
    file.unlink()
    assert vision.read_population(out).attrs["finished_runs"] == 1
    xr.testing.assert_identical(vision.train(recipe(), out=out, device="cpu"), trained[1])


def test_the_folder_is_locked_while_it_trains_and_a_locked_one_is_refused(recipe, tmp_path, monkeypatch):
    def train_again(*arguments):
        with pytest.raises(filelock.Timeout):
            filelock.FileLock(tmp_path / ".dynamics.lock").acquire(timeout=0)
        raise KeyboardInterrupt

    monkeypatch.setattr(one_run, "_record", train_again)
    with pytest.raises(KeyboardInterrupt):
        vision.train(recipe(runs=1), out=tmp_path)
    with (
        filelock.FileLock(tmp_path / ".dynamics.lock"),
        pytest.raises(dy.InputError, match="Another command"),
    ):
        vision.train(recipe(runs=1), out=tmp_path)


def test_a_folder_whose_recipe_is_of_format_1_opens(trained, tmp_path):
    file = shutil.copytree(trained[0], tmp_path / "out") / "recipe.json"
    notes = json.loads(file.read_text())
    notes["recipe"]["matching"]["learning_rate"] = 0.1
    del notes["recipe"]["matching"]["optimiser"]
    file.write_text(json.dumps(notes))
    xr.testing.assert_equal(vision.read_population(tmp_path / "out"), trained[1])


def test_a_seed_takes_no_more_threads_than_the_job_has_cores(monkeypatch):
    monkeypatch.setattr(hardware, "cores", lambda: 1)
    with hardware.using(hardware.Worker(torch.device("cpu")), 8):
        assert torch.get_num_threads() == 1
