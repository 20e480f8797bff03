"""One saved fit: its draws, and predictions from them."""

import json
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stanmake import late
from stanmake.data.table import Table, plain_columns, same_name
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
        response: str | None = None,
    ) -> Any:
        """Draws for each row, as an xarray with the dimensions chain, draw and row.

        `groups` is `observed` (the effects of the groups that the rows name), `typical` (none),
        `new` (drawn afresh for each label) or `averaged` (over all groups). By default, groups
        whose columns the rows have are observed, and the others typical. `of` is `expected`,
        `observation` (a new response), `linear`, or a parameter such as `sigma`.

        A fit of several responses gives them all, along `outcome`, unless `response` names one.
        """
        if groups not in (None, *GROUPS):
            raise UserError(f"groups cannot be '{groups}'. {suggest(groups, GROUPS)}")
        frame, parts = _as_frame(rows), self._parts(response)
        table = Table(frame.reset_index(drop=True).rename(lambda k: k + 1), "the rows", "row")
        table.case_matters = True
        found: dict[str, np.ndarray] = {}
        for name, model in parts.items():
            named = [g.name for g in model.outline.groupings if all(map(table.has, g.columns))]
            values = model.predict(
                table, of=of, groups=groups or "typical", own=() if groups else named, seed=seed
            )
            if values.ndim == 2:
                found[name] = values
                continue
            # The first of several unordered outcomes is the base, and has no linear predictor.
            for level, own in zip(model.outline.outcomes[-len(values) :], values, strict=True):
                found[f"{name}: {level}" if name else level] = own
        posterior = self.idata["posterior"]
        coords = {"chain": posterior["chain"].values, "draw": posterior["draw"].values}
        coords |= {"row": frame.index.to_flat_index().to_numpy(), "outcome": np.array(list(found))}
        values = np.array(list(found.values())).T.reshape([len(axis) for axis in coords.values()])
        array = late.module("xarray").DataArray(values, coords, list(coords), name=of)
        return array.squeeze("outcome", drop=True) if "" in found else array

    def _parts(self, response: str | None) -> Mapping[str, Any]:
        """By the names that tell them apart. One alone needs none."""
        known = self._model.responses
        if response is None:
            return known or {"": self._model}
        if not known:
            raise UserError(f"{self.name} has just one response. Leave out `response`.")
        if (name := same_name(response, known)) is None:
            raise UserError(f"{self.name} has no response '{response}'. {suggest(response, known)}")
        return {"": known[name]}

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
