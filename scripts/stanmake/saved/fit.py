"""One saved fit: its draws, and predictions from them."""

import json
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stanmake import late
from stanmake.data.table import Table, plain_columns
from stanmake.errors import UserError, suggest
from stanmake.saved.contents import netcdf_name, refuse_later_format

GROUPS = ("observed", "typical", "new", "averaged")


class SavedFit:
    def __init__(self, name: str, find_file: Callable[[], Path]) -> None:
        self.name = name
        self._find_file = find_file

    def __repr__(self) -> str:
        return f"<fit {self.name}: use .idata or .predict(rows)>"

    @cached_property
    def idata(self) -> Any:
        """The draws and the sampler's statistics, as the DataTree that ArviZ works on."""
        path = self._find_file()
        try:
            with late.module("xarray").open_datatree(path, engine="h5netcdf") as tree:
                tree.load()
        except (OSError, ValueError):
            raise UserError(f"{path} is damaged. Copy it again, or run the study.") from None
        refuse_later_format(int(tree["posterior"].attrs["stanmake_format"]), path)
        return tree

    def predict(
        self,
        rows: pd.DataFrame | Mapping[str, Any],
        groups: str | None = None,
        of: str = "expected",
        seed: int = 1,
    ) -> Any:
        """Draws for each row, as an xarray with the dimensions chain, draw and row.

        `groups` is `observed` (the effects of the groups that the rows name), `typical` (none),
        `new` (drawn afresh for each label) or `averaged` (over all groups). By default, groups
        whose columns the rows have are observed, and the others typical. `of` is `expected`,
        `observation` (a new response), `linear`, or a parameter such as `sigma`.
        """
        if groups not in (None, *GROUPS):
            raise UserError(f"groups cannot be '{groups}'. {suggest(groups, GROUPS)}")
        frame, model = _as_frame(rows), self._model
        table = Table(frame.reset_index(drop=True).rename(lambda k: k + 1), "the rows", "row")
        table.case_matters = True
        outline = model.outline
        named = [g.name for g in outline.groupings if all(map(table.has, g.columns))]
        values = model.predict(
            table, of=of, groups=groups or "typical", own=() if groups else named, seed=seed
        )
        posterior = self.idata["posterior"]
        coords = {"chain": posterior["chain"].values, "draw": posterior["draw"].values}
        values = np.moveaxis(values, -1, 0).reshape(*map(len, coords.values()), *values.shape[:-1])
        coords["row"] = frame.index.to_flat_index().to_numpy()
        if values.ndim > len(coords):
            values, coords["outcome"] = values.swapaxes(2, 3), np.array(outline.outcomes)
        return late.module("xarray").DataArray(values, coords, list(coords), name=of)

    @cached_property
    def _model(self) -> Any:
        posterior = self.idata["posterior"]
        if "stanmake_model" not in posterior.attrs:
            if posterior.attrs["stanmake_format"] == 1:
                raise UserError(
                    f"{self.name} was saved in format 1, without its model. Run its study again"
                    " to predict from it."
                )
            raise UserError(f"{self.name} is a Stan program. Predicting needs a formula.")
        saved, reported = json.loads(posterior.attrs["stanmake_model"]), {}
        for name in saved["variables"]:
            values = posterior[netcdf_name(name)].to_numpy()
            reported[name] = np.moveaxis(values.reshape(-1, *values.shape[2:]), 0, -1)
        return late.module("stanmake.models.factory").restore(saved, reported)


def _as_frame(rows: Any) -> pd.DataFrame:
    """With the types that a table read from a file has. Single values make one row."""
    try:
        is_one = isinstance(rows, Mapping) and all(map(np.isscalar, rows.values()))
        frame = pd.DataFrame(rows, index=[0] if is_one else None).rename(columns=str)
    except (TypeError, ValueError) as error:
        raise UserError(f"the rows to predict are not a table: {error}") from None
    if len(frame) == 0:
        raise UserError("there are no rows to predict.")
    return plain_columns(frame)
