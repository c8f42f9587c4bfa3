"""transformers and open_clip, with tiny random models, against each library's own way to the same numbers."""

import json

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file
from torch import nn

import dynamics as dy
from dynamics import vision

SMALL = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
TOWER = SMALL | {"image_size": 32, "patch_size": 8}
NAMES = ["cat", "dog", "bear"]


@pytest.fixture
def transformers():
    torch.manual_seed(0)
    return pytest.importorskip("transformers")


@pytest.fixture
def conflict(tmp_path, objects):
    (tmp_path / "images").mkdir()
    for number, image in enumerate(objects.images[:12]):
        image.save(tmp_path / f"images/cat{number:02}-dog1.png")
    return tmp_path / "images"


def cosine_choices(images, texts):
    cosines = nn.functional.normalize(images) @ nn.functional.normalize(texts).T
    top = cosines.detach().topk(2)
    return [NAMES[k] for k in top.indices[:, 0]], (top.values[:, 0] - top.values[:, 1]).numpy()


MODELS = {
    "vit": (
        lambda t: t.ViTForImageClassification(t.ViTConfig(**TOWER)),
        lambda model, x: model.vit(x).last_hidden_state[:, 0],
    ),
    "bare vit": (
        lambda t: t.ViTModel(t.ViTConfig(**TOWER)),
        lambda model, x: model(x).last_hidden_state[:, 0],
    ),
    "dinov2": (lambda t: t.Dinov2Model(t.Dinov2Config(**TOWER)), lambda model, x: model(x).pooler_output),
    "resnet": (
        lambda t: t.ResNetForImageClassification(
            t.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])
        ),
        lambda model, x: model.resnet(x).pooler_output.flatten(1),
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_transformers_model_gives_its_own_features_by_name_as_a_module_and_wrapped(
    name, transformers, tmp_path, objects
):
    make, embed = MODELS[name]
    model, images = make(transformers).eval(), objects.images[:3]
    processor = transformers.BitImageProcessor(
        size={"shortest_edge": 40}, crop_size=32, image_mean=[0.1, 0.2, 0.3]
    )
    with pytest.raises(dy.InputError, match="does not say how its images are prepared"):
        vision.load(model)
    model.save_pretrained(tmp_path), processor.save_pretrained(tmp_path)
    expected = embed(model, processor(images=images, return_tensors="pt")["pixel_values"]).detach()
    saved = type(model).from_pretrained(tmp_path)
    for given in (
        f"hf:{tmp_path}",
        tmp_path,
        saved,
        nn.Sequential(saved),
        vision.load(model, transform=processor),
    ):
        np.testing.assert_allclose(vision.features(given, images), expected, atol=1e-5)
    assert vision.shape_bias(saved, objects.subset(slice(4)), "all").sizes["layer"] == 4
    assert np.abs(vision.features(vision.untrained(saved, seed=1), images) - expected.numpy()).max() > 1e-3


def test_a_processor_that_would_stretch_an_image_is_given_it_padded(transformers):
    processor = transformers.ViTImageProcessor(size={"height": 32, "width": 32})
    image = Image.new("RGB", (128, 32))
    image.paste("white", (56, 8, 72, 24))
    bright = (
        vision.features(vision.load(nn.Flatten(), transform=processor), [image]).values.reshape(3, 32, 32)[0]
        > 0
    )
    assert bright.any(axis=0).sum() == bright.any(axis=1).sum() == 4


def test_transformers_clip_gives_its_image_features_and_decides_zero_shot(transformers, conflict, objects):
    text = SMALL | {"vocab_size": 130, "max_position_embeddings": 32, "eos_token_id": 0, "bos_token_id": 1}
    model = transformers.CLIPModel(
        transformers.CLIPConfig(text_config=text, vision_config=TOWER, projection_dim=8)
    )
    processor = transformers.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32)

    def tokenizer(texts):
        return torch.tensor([list(text.encode().ljust(32, b"\0")) for text in texts])

    pixels = processor(images=objects.images[:12], return_tensors="pt")["pixel_values"]
    own = model.eval()(input_ids=tokenizer([f"a photo of a {name}." for name in NAMES]), pixel_values=pixels)
    loaded = vision.load(model, transform=processor, tokenizer=tokenizer)
    found = torch.from_numpy(vision.features(loaded, conflict).values)
    torch.testing.assert_close(nn.functional.normalize(found), own.image_embeds)
    result, (decisions, leads) = (
        vision.cue_conflict(loaded, conflict, categories=NAMES),
        cosine_choices(own.image_embeds, own.text_embeds),
    )
    assert result["decision"].values.tolist() == decisions
    np.testing.assert_allclose(result["margin"], leads, atol=1e-5)
    with pytest.raises(dy.InputError, match="tokenizer="):
        vision.cue_conflict(vision.load(model, transform=processor), conflict, categories=NAMES)


def test_open_clip_gives_its_image_features_and_decides_zero_shot(tmp_path, conflict, objects):
    open_clip = pytest.importorskip("open_clip")
    torch.manual_seed(0)
    config = {
        "embed_dim": 8,
        "vision_cfg": {"image_size": 32, "layers": 2, "width": 16, "head_width": 8, "patch_size": 8},
        "text_cfg": {"context_length": 16, "vocab_size": 49408, "width": 8, "heads": 2, "layers": 1},
    }
    saved = {"model_cfg": config, "preprocess_cfg": {"mean": [0.1, 0.2, 0.3], "std": [0.3, 0.3, 0.3]}}
    (tmp_path / "open_clip_config.json").write_text(json.dumps(saved))
    save_file(open_clip.CLIP(**config).state_dict(), tmp_path / "open_clip_model.safetensors")
    model, transform = open_clip.create_model_from_pretrained(f"local-dir:{tmp_path}")
    expected = (
        model.eval().encode_image(torch.stack([transform(image) for image in objects.images[:12]])).detach()
    )
    for given in (model, model.visual, nn.Sequential(model.visual), f"open_clip:local-dir:{tmp_path}"):
        np.testing.assert_allclose(vision.features(given, conflict), expected, atol=1e-5)
    decisions, leads = cosine_choices(
        expected, model.encode_text(open_clip.tokenize([f"{n}!" for n in NAMES], 16))
    )
    for given in (model, f"open_clip:local-dir:{tmp_path}"):
        result = vision.cue_conflict(given, conflict, categories=NAMES, prompts="{}!")
        assert result["decision"].values.tolist() == decisions
        np.testing.assert_allclose(result["margin"], leads, atol=1e-5)
    with pytest.raises(dy.InputError, match="open_clip could not load"):
        vision.load("open_clip:ViT-S-32-alt")
