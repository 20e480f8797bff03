"""A fit as a file that ArviZ opens."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stanmake import late
from stanmake.analysis.netcdf_long import append_long
from stanmake.analysis.study import FitPlan
from stanmake.engine.sampling import Fit
from stanmake.files import whole
from stanmake.models.base import Model, draw_count
from stanmake.on_disk import OnDisk
from stanmake.saved.contents import FORMAT, netcdf_name
from stanmake.version import __version__

# Past this, the pointwise log-likelihood is left out of the file.
MOST_CELLS = 5_000_000
STATISTICS = {
    "lp__": ("lp", float),
    "accept_stat__": ("acceptance_rate", float),
    "stepsize__": ("step_size", float),
    "treedepth__": ("tree_depth", int),
    "n_leapfrog__": ("n_steps", int),
    "divergent__": ("diverging", bool),
    "energy__": ("energy", float),
}


def write_netcdf(path: Path, plan: FitPlan, fit: Fit) -> None:
    xarray = late.module("xarray")
    model, count = plan.model, draw_count(fit.draws)
    sample = {"chain": np.arange(fit.chains), "draw": np.arange(count // fit.chains)}

    def by_chain(values: np.ndarray, *dims: str) -> tuple[Any, ...]:
        shaped = np.moveaxis(values, -1, 0).reshape(
            fit.chains, len(sample["draw"]), *values.shape[:-1]
        )
        return (*sample, *dims), shaped

    variables = [variable for variable in model.variables(fit.draws) if variable.values.size]
    names = {netcdf_name(variable.name) for variable in variables}
    posterior, long, coords = {}, dict[str, Any](), dict[str, Any](sample)
    for variable in variables:
        dims = [netcdf_name(axis) for axis in variable.axes]
        dims = [f"{dim}_level" if dim in names else dim for dim in dims]
        coords |= dict(zip(dims, variable.axes.values(), strict=True))
        if isinstance(variable.values, OnDisk):
            long[netcdf_name(variable.name)] = dims, variable.values
        else:
            posterior[netcdf_name(variable.name)] = by_chain(variable.values, *dims)
    statistics = {
        name: by_chain(fit.statistics[key].astype(kind)) for key, (name, kind) in STATISTICS.items()
    }
    attributes = {
        "inference_library": "stanmake",
        "inference_library_version": __version__,
        "stanmake_format": FORMAT,
        "verdict": fit.verdict,
        "seed": fit.tuning.seed,
    }
    if (saved := model.saved()) is not None:
        attributes["stanmake_model"] = json.dumps(saved)
    groups = {
        "posterior": xarray.Dataset(posterior, coords, attributes),
        "sample_stats": xarray.Dataset(statistics, sample),
    }
    rows = np.flatnonzero(model.fitted)
    response, index = _name("_".join(model.responses) or model.response_name), {"row": rows + 1}
    if model.can.log_lik and len(rows) * count <= MOST_CELLS:
        # Cross-validation needs each row given all the others, and not just the earlier ones.
        of_rows = model.left_out_log_lik if model.has_tied_rows else model.log_lik
        log_lik = by_chain(of_rows(fit.draws, rows), "row")
        groups["log_likelihood"] = xarray.Dataset({response: log_lik}, sample | index)
    if observed := _observed(model, rows):
        outcomes = {"outcome": list(model.outline.outcomes)}
        has_outcomes = any(values.ndim == 2 for values in observed.values())
        groups["observed_data"] = xarray.Dataset(
            {_name(n): (("row", "outcome")[: v.ndim], v) for n, v in observed.items()},
            index | (outcomes if has_outcomes else {}),
        )
    with whole(path) as scratch:
        scratch.write_bytes(xarray.DataTree.from_dict(groups).to_netcdf(engine="h5netcdf"))
        append_long(scratch, fit.chains, long)


def _name(response: str) -> str:
    return "row_" if response == "row" else netcdf_name(response or "y")


def _observed(model: Model, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Each response in these rows. One of several has a gap where its part lacks the row."""
    if not model.responses:
        values = model.response_values
        return {} if values is None else {model.response_name: values[rows]}
    found: dict[str, np.ndarray] = {}
    for name, part in model.responses.items():
        values = np.asarray(part.model.response_values)
        columns = part.model.outline.outcomes if values.ndim == 2 else [name]
        frame = pd.DataFrame(values, part.rows, list(columns))
        if values.dtype == object:
            frame = frame.reindex(rows, fill_value="").astype(str)
        else:
            frame = frame.astype(float).reindex(rows)
        found |= {str(column): own.to_numpy() for column, own in frame.items()}
    return found
