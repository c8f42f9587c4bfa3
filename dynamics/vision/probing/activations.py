"""A model's features as a labelled array, for analyses of the user's own."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from dynamics.core.checks import fits_in_memory
from dynamics.core.errors import InputError
from dynamics.core.paths import PathLike
from dynamics.core.progress import progress
from dynamics.core.schema import stamp
from dynamics.vision.models.loading import ModelLike, load, model_name
from dynamics.vision.stimuli.images import Source, image_files, image_names
from dynamics.vision.stimuli.triples import Triples

from .embedding import Device, Embedder
from .side_by_side import image_reader


def features(
    model: ModelLike,
    images: PathLike | Sequence[Source] | Triples,
    layer: str = "pooled",
    *,
    pool: bool = False,
    background: str = "white",
    device: Device = None,
    batch_size: int | None = None,
) -> xr.DataArray:
    """Compute one layer of a model for each image, in float32.

    Parameters
    ----------
    model
        Anything that `load` takes.
    images
        A folder, a file, a list of files or PIL images, or `Triples`.
    layer, pool, background, device, batch_size
        As for `shape_bias`, with one layer.

    Returns
    -------
    xarray.DataArray
        Over ``image``, by name, and ``unit``. The attributes hold the preprocessing, and in ``layers_read``
        the module and the shape that was flattened.

    Examples
    --------
    >>> found = vision.features(vision.load("grey", size=16), vision.novel_triples(2, pixels=32))
    >>> dict(found.sizes)
    {'image': 8, 'unit': 256}
    >>> dissimilarity = 1 - np.corrcoef(found)  # the matrix of a representational similarity analysis
    """
    if not isinstance(layer, str) or layer == "all":
        raise InputError(f"layer must be one name, since layers differ in their units, and not {layer!r}.")
    sources, names = _named(images)
    module = load(model)
    embedder = Embedder(
        module, image_reader(sources, background)(module), [layer], "float32", device, batch_size, pool
    )
    with progress(len(sources), "Embedding") as advance:
        values = embedder(np.arange(len(sources)), advance=advance)[layer]
    fits_in_memory(
        values.nbytes, f"layer {layer!r} of {len(sources):,} images", "Use pool=True, or fewer images."
    )
    coords = {"image": names, "unit": np.arange(values.shape[1]), "layer": layer}
    return stamp(
        xr.DataArray(np.asarray(values), coords, ("image", "unit"), name="features"),
        model=model_name(module),
        transparency_on=background,
        **embedder.prepare.record(),
        **embedder.record(),
    )


def _named(images: PathLike | Sequence[Source] | Triples) -> tuple[Sequence[Source], list[str]]:
    if isinstance(images, Triples):
        return images.images, list(images.image_names)
    if isinstance(images, str | os.PathLike):
        path = Path(images).expanduser()
        if path.is_file():
            return [path], [path.name]
        files = image_files(path)
        return files, [file.relative_to(path).as_posix() for file in files]
    if not isinstance(images, Sequence) or not images or any(hasattr(one, "shape") for one in images):
        raise InputError("images must be a folder, Triples, or a list of at least one file or PIL image.")
    return images, image_names(images)
