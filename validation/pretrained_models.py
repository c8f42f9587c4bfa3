"""The shape bias of pretrained networks, beside their baselines and the published observers.

    python validation/pretrained_models.py [networks] [libraries] [people]

`networks` probes each with the default precision, and again in float32 to count the decisions that differ.
`libraries` compares the features of three Hugging Face models with those that transformers itself gives.
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import xarray as xr
from PIL import Image

from dynamics import vision

DATA = Path(os.environ["DYNAMICS_DATA"])
PEOPLE = DATA / "geirhos/raw-data/style-transfer-512-nomask-experiment"
NETWORKS = (
    "inception_v3.tv_in1k",
    "resnet18.a1_in1k",
    "resnet50.a1_in1k",
    "vit_tiny_patch16_224.augreg_in21k_ft_in1k",
)
# The class of each, and its embedding as transformers' own examples take it.
HUGGING_FACE = {
    "facebook/dinov2-small": ("AutoModel", lambda model, x: model(x).pooler_output),
    "google/vit-base-patch16-224": (
        "AutoModelForImageClassification",
        lambda model, x: model.vit(x)[0][:, 0],
    ),
    "microsoft/resnet-50": ("AutoModel", lambda model, x: model(x).pooler_output.flatten(1)),
}


def worded(result: xr.Dataset, name: str = "shape_bias") -> list[str]:
    return [
        f"{v:.3f} ({low:.2f} to {high:.2f})"
        for v, low, high in zip(*(result[key].values for key in (name, "low", "high")), strict=True)
    ]


def networks() -> None:
    models = {name.split(".")[0]: vision.load(name) for name in NETWORKS}
    sets = {
        "novel, against colour": vision.novel_triples(),
        "novel, against texture": vision.novel_triples(against="texture"),
        "artist": vision.read_triples(DATA / "artist_objects"),
    }
    rows, unlike, decisions = {}, 0, 0
    for title, triples in sets.items():
        quick, exact = (vision.shape_bias(models, triples, precision=p) for p in ("auto", "float32"))
        unlike += (np.sign(quick["margin"]) != np.sign(exact["margin"])).sum("triple").values
        decisions += len(triples)
        rows[title] = worded(quick)
        baselines = vision.shape_bias(["pixels", "grey", "edges"], triples)["shape_bias"]
        print(title, baselines.to_series().round(3).to_dict())
        print(
            vision.difference(quick)[["difference", "p"]].reset_coords(drop=True).to_pandas().round(4),
            flush=True,
        )
    fresh = {name: vision.untrained(model) for name, model in models.items()}
    rows["novel, against colour, untrained"] = worded(vision.shape_bias(fresh, sets["novel, against colour"]))
    images = DATA / "geirhos/cue-conflict"
    quick, exact = (vision.cue_conflict(models, images, precision=p) for p in ("auto", "float32"))
    unlike += (quick["decision"] != exact["decision"]).sum("image").values
    consistency = vision.error_consistency(quick, PEOPLE)
    rows |= {
        "cue conflict": worded(quick),
        "shape decisions": quick["shape_decisions"].values,
        "texture decisions": quick["texture_decisions"].values,
        f"error consistency (people {consistency['ceiling']:.3f})": worded(consistency, "kappa"),
        f"of {decisions + quick.sizes['image']:,} decisions, those unlike float32's": unlike,
    }
    print(pd.DataFrame(rows, list(models)).T.to_string())
    print(vision.difference(quick)[["difference", "p"]].reset_coords(drop=True).to_pandas().round(4))
    guessing = vision.cue_conflict(fresh["resnet18"], images)
    print("untrained resnet18:", {key: value.item() for key, value in guessing.items() if not value.dims})


@torch.no_grad()
def libraries() -> None:
    import transformers

    files = sorted((DATA / "geirhos/cue-conflict").glob("*/*.png"))[::20]
    for name, (kind, embed) in HUGGING_FACE.items():
        processor = transformers.AutoImageProcessor.from_pretrained(name)
        pixels = processor(images=[Image.open(file).convert("RGB") for file in files], return_tensors="pt")
        own = embed(getattr(transformers, kind).from_pretrained(name).eval(), pixels["pixel_values"]).numpy()
        ours = vision.features(f"hf:{name}", files)
        gap = np.abs(ours.values - own).max() / np.abs(own).max()
        print(f"{name}: {ours.attrs['layers_read']}, largest difference {gap:.1e} of the largest feature")
        assert gap < 1e-4
    vit, triples = vision.load(NETWORKS[-1]), vision.novel_triples(10)
    bare, wrapped = vision.shape_bias([vit, torch.nn.Sequential(vit)], triples, precision="float32")["margin"]
    print(f"ViT in a wrapper: margins differ by at most {abs(bare - wrapped).max():.1e}")


def people() -> None:
    published = vision.cue_conflict_trials([PEOPLE, *PEOPLE.parent.glob("*/*_resnet50_session-1.csv")])
    print(published.drop_dims(["observer", "stimulus"]).to_pandas().round(4).to_string())
    print(vision.error_consistency(published, published).to_pandas().round(4).to_string())


if __name__ == "__main__":
    for part in (people, libraries, networks):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
