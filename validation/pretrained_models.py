"""The shape bias of two ImageNet networks, of raw pixels and of the published observers.

    python validation/pretrained_models.py

Each network is probed with the default precision, and again in float32 to count the decisions that differ.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from dynamics import vision


def main() -> None:
    data, rows = Path(os.environ["DYNAMICS_DATA"]), {}
    sets = {"artist": vision.read_triples(data / "artist_objects"), "novel": vision.novel_triples()}
    for name in ("inception_v3.tv_in1k", "resnet18.a1_in1k"):
        model, row, differ = vision.load(name), {}, 0
        for title, triples in sets.items():
            quick, exact = (
                vision.shape_bias(model, triples, ["pooled", "logits"], precision=p)
                for p in ("auto", "float32")
            )
            differ += int((np.sign(quick["margin"]) != np.sign(exact["margin"])).sum())
            for layer, (bias, low, high) in quick[["shape_bias", "low", "high"]].to_pandas().iterrows():
                row[f"{title}, {layer}"] = f"{bias:.4f} ({low:.3f} to {high:.3f})"
        quick, exact = (
            vision.cue_conflict(model, data / "geirhos/cue-conflict", precision=p)
            for p in ("auto", "float32")
        )
        row["cue conflict"] = f"{int(quick['shape_decisions'])} / {int(quick['texture_decisions'])}"
        rows[name] = row | {
            "decisions unlike float32's": differ + int((quick["decision"] != exact["decision"]).sum())
        }
    rows["pixels"] = {
        f"{title}, pooled": f"{float(vision.shape_bias('pixels', triples)['shape_bias']):.4f}"
        for title, triples in sets.items()
    }
    print(pd.DataFrame(rows).fillna("").to_string())
    raw = data / "geirhos/raw-data"
    published = vision.cue_conflict_trials(
        [raw / "style-transfer-512-nomask-experiment", *raw.glob("*/*_resnet50_session-1.csv")]
    )
    print(published.to_pandas().round(4).to_string())


if __name__ == "__main__":
    main()
