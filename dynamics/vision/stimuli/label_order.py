"""Notice when file names give the colour where the usual layout has the shape."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import ImageColor

from dynamics.core.errors import InputError, listing
from dynamics.files.labels import label_key

from .images import decode_all

_MOST_IMAGES = 200
_VISIBLE = 2.0  # levels out of 255, in the mean tint of whole images


def check_order(source: Path, files: list[Path], labels: Mapping[str, list[str]]) -> None:
    """Refuse names whose colour is in another place than the last, by their words or else by the images' tint."""
    table = pd.DataFrame(labels, dtype=object).map(label_key)
    evidence = table.isin(list(ImageColor.colormap)).mean()
    if evidence.max() < 0.5:
        some = np.unique(np.linspace(0, len(files) - 1, _MOST_IMAGES).astype(int))
        means = decode_all([files[i] for i in some], 8).float().mean(dim=(2, 3)).numpy()
        tints = pd.DataFrame(means - means.mean(axis=1, keepdims=True))
        spreads = {
            name: np.linalg.norm(tints.groupby(column.to_numpy()[some]).transform("mean").std(ddof=0))
            for name, column in table.items()
        }
        evidence = pd.Series(spreads).where(lambda spread: spread > _VISIBLE, 0)
    place = evidence.idxmax()
    if evidence[place] > 2 * evidence["colour"]:
        usual = "_".join(f"{{{name}}}" for name in table)
        swap = {place: "colour", "colour": place}
        swapped = "_".join(f"{{{swap.get(name, name)}}}" for name in table)
        raise InputError(
            f"In {source}, {listing(table[place].unique())} look like colours, but stand where the {place} is "
            f"expected. Give the layout: pattern='{swapped}' (--pattern), or '{usual}' if that is right."
        )
