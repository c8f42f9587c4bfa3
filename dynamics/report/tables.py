"""Results laid out for one flat Dataset and for tidy CSV."""

import pandas as pd
import xarray as xr


def prefixed(result: xr.Dataset, prefix: str, *attributes: str) -> xr.Dataset:
    """`result` with its variables, and just these of its attributes, renamed for a shared Dataset."""
    renamed = result.rename_vars({name: f"{prefix}_{name}" for name in result.data_vars})
    renamed.attrs = {f"{prefix}_{name}": result.attrs[name] for name in attributes if name in result.attrs}
    return renamed


def tidy(result: xr.Dataset | xr.DataArray) -> pd.DataFrame:
    """A row for each cell, with a column for each dimension and variable."""
    return result.reset_coords(drop=True).to_dataframe().reset_index()
