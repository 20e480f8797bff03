"""A fit as a file that ArviZ opens."""

from pathlib import Path
from typing import Any

import numpy as np

from stanmake import __version__, late
from stanmake.analysis.study import FitPlan
from stanmake.engine.sampling import Fit
from stanmake.files import whole
from stanmake.models.base import draw_count

FORMAT_VERSION = 1
# Past this, the pointwise log-likelihood is left out of the file.
MOST_CELLS = 5_000_000
STATISTICS = {
    "lp__": ("lp", float),
    "accept_stat__": ("acceptance_rate", float),
    "stepsize__": ("step_size", float),
    "treedepth__": ("tree_depth", int),
    "divergent__": ("diverging", bool),
    "energy__": ("energy", float),
}


def _legal(name: str) -> str:
    """netCDF takes a slash for a path, and ArviZ has its own chain and draw."""
    return f"{name}_" if name in ("chain", "draw") else name.replace("/", "∕")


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
    names = {_legal(variable.name) for variable in variables}
    posterior, coords = {}, dict[str, Any](sample)
    for variable in variables:
        dims = [_legal(axis) + "_level" * (_legal(axis) in names) for axis in variable.axes]
        coords |= dict(zip(dims, variable.axes.values(), strict=True))
        posterior[_legal(variable.name)] = by_chain(variable.values, *dims)
    statistics = {
        name: by_chain(fit.statistics[key].astype(kind)) for key, (name, kind) in STATISTICS.items()
    }
    attributes = {
        "inference_library": "stanmake",
        "inference_library_version": __version__,
        "stanmake_format": FORMAT_VERSION,
        "verdict": fit.verdict,
        "seed": fit.tuning.seed,
    }
    groups = {
        "posterior": xarray.Dataset(posterior, coords, attributes),
        "sample_stats": xarray.Dataset(statistics, sample),
    }
    rows = np.flatnonzero(model.fitted)
    response, index = _legal(model.response_name or "y"), {"row": rows + 1}
    response += "_" * (response == "row")
    if model.can.log_lik and len(rows) * count <= MOST_CELLS:
        log_lik = by_chain(model.log_lik(fit.draws, rows), "row")
        groups["log_likelihood"] = xarray.Dataset({response: log_lik}, sample | index)
    observed = model.response_values
    if observed is not None:
        groups["observed_data"] = xarray.Dataset({response: ("row", observed[rows])}, index)
    with whole(path) as scratch:
        scratch.write_bytes(xarray.DataTree.from_dict(groups).to_netcdf(engine="h5netcdf"))
