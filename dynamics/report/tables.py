"""Results laid out for one flat Dataset and for tidy CSV."""

import pandas as pd
import xarray as xr


def tidy(result: xr.Dataset | xr.DataArray) -> pd.DataFrame:
    """A row for each cell, with a column for each dimension and variable."""
    return result.reset_coords(drop=True).to_dataframe().reset_index()
