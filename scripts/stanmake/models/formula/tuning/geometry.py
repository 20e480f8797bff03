"""From a pilot fit to the inputs of Stan's changes of variable. docs/geometry.md derives them."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse

from stanmake.models.base import StanData
from stanmake.models.formula.tuning.pilot import ROUGH, Pilot
from stanmake.models.formula.tuning.scale_map import KNOTS, SHARPNESS
from stanmake.models.formula.tuning.stages import Stage
from stanmake.models.formula.tuning.unknowns import Bundle

# Estimates share one noise if the square roots of their shares agree to about this.
ALIKE = 0.1
# Beyond each roughness of the scalars' map, the adapt_delta to start at.
SMALLER_STEPS = ((ROUGH, 0.9), (1.0, 0.95))


def geometry(pilot: Pilot, collapsed: Bundle | None) -> StanData:
    """The effects of `collapsed` are not sampled."""
    stages = [s.without_levels() if s.bundle and s.bundle is collapsed else s for s in pilot.stages]
    data = _stage_data(pilot, stages) | _noise_data(pilot, stages)
    # Stan does not read this: see Model.least_adapt_delta.
    data["least_adapt_delta"] = _least_adapt_delta(pilot)
    return data | _scalar_data(pilot) | _coefficient_data(pilot)


def _least_adapt_delta(pilot: Pilot) -> float:
    """Correlations have walls, where the usual steps diverge if the map has not smoothed them."""
    # A curve's steps are left to the warm-up, which makes them smaller still on a bend.
    is_linear = all(response.structure.is_linear for response in pilot.responses)
    roughness = pilot.scale_map.roughness if is_linear and len(pilot.cor_shapes) else 0
    return max((delta for limit, delta in SMALLER_STEPS if roughness > limit), default=0.0)


def _scalar_data(pilot: Pilot) -> StanData:
    scales = pilot.scale_map.cautious(len(pilot.cor_shapes))
    return {
        "C": len(pilot.cor_shapes),
        "cor_shape": pilot.cor_shapes,
        "scalar_mixing": scales.mixing,
        "scalar_centre": scales.centre,
        "scalar_spread": scales.spread,
        "knot_count": len(KNOTS),
        "knot_sharpness": SHARPNESS,
        "warp_knots": KNOTS,
        "scalar_bends": scales.bends,
        "scalar_is_bent": scales.bends.any(axis=1).astype(int),
        "pair_count": len(scales.pairs),
        "pair_intercept": [pair.intercept + 1 for pair in scales.pairs],
        "pair_slope": [pair.slope + 1 for pair in scales.pairs],
        "pair_cor": [0 if pair.cor is None else pair.cor + 1 for pair in scales.pairs],
        "pair_lever": [pair.lever for pair in scales.pairs],
        "residual": 0 if pilot.residual is None else pilot.residual + 1,
        "pilot_residual_sd": pilot.residual_sd,
    }


def _stage_data(pilot: Pilot, stages: list[Stage]) -> StanData:
    unknowns = pilot.unknowns
    places = _joined(stage.places.ravel() for stage in stages).astype(int)
    sampled = np.union1d(places, np.arange(unknowns.effects.stop, unknowns.count))
    widest = max(len(stage.places) for stage in stages)
    # Stan holds the coefficients themselves, and not whitened ones.
    rest = unknowns.count + 1 - unknowns.coefficients.stop
    to_whitened = [
        sparse.eye_array(unknowns.effects.stop),
        unknowns.whitening,
        sparse.eye_array(rest),
    ]
    estimates = [
        stage.estimates
        if stage.bundle
        else sparse.csr_array(unknowns.unwhitening) @ stage.estimates
        for stage in stages
    ]
    matrix = sparse.vstack(estimates, format="csr") @ sparse.block_diag(to_whitened, format="csr")
    matrix.sort_indices()
    bases = [stage.basis for stage in stages if stage.bundle]
    halves = [half for basis in bases for half in (basis.left, basis.right) if half is not None]
    entries = _joined(half.ravel("F") for half in halves)
    sds, mixing = np.zeros((len(stages), widest), dtype=int), []
    for row, stage in zip(sds, stages, strict=True):
        width = len(stage.places)
        row[:width] = np.add(stage.bundle.sds, 1) if stage.bundle else 0
        by_estimate = stage.mixing.transpose(0, 2, 1).reshape(-1, width)
        mixing.append(np.pad(by_estimate, ((0, 0), (0, widest - width))))
    return {
        "R": unknowns.effects.stop,
        "W": len(unknowns.in_latent),
        "weight_places": np.add(unknowns.in_latent, 1).astype(int),
        "stage_count": len(stages),
        "coefficient_stage": 1 + [stage.bundle for stage in stages].index(None),
        "stage_widest": widest,
        "stage_width": [stage.places.shape[0] for stage in stages],
        "stage_size": [stage.places.shape[1] for stage in stages],
        "stage_sd": sds,
        "stage_cor": [s.bundle.cors[0] + 1 if s.bundle and s.bundle.cors else 0 for s in stages],
        "stage_rank": [_rank(stage) for stage in stages],
        "basis_size": len(entries),
        "basis_entries": entries,
        "E": matrix.shape[0],
        "estimate_place": places + 1,
        "estimate_raw": np.searchsorted(sampled, places) + 1,
        "sampled_effects": int((sampled < unknowns.effects.stop).sum()),
        "info": _joined(stage.info.ravel() for stage in stages),
        "estimate_mixing": np.concatenate(mixing),
        "link_count": matrix.nnz,
        "link_weight": matrix.data,
        "link_place": matrix.indices + 1,
        "link_start": matrix.indptr + 1,
    }


def _rank(stage: Stage) -> int:
    """The number of columns of its basis's left half."""
    return stage.basis.left.shape[1] if stage.bundle and stage.basis.left is not None else 0


def _noise_data(pilot: Pilot, stages: list[Stage]) -> StanData:
    """Shares of 1, of the residual variance, and of each entry of each bundle's covariance."""
    noises = [stage.noise for stage in stages]
    columns = [_joined(n.constant for n in noises), _joined(n.residual for n in noises)]
    keys = list(columns)
    for bundle in (stage.bundle for stage in stages if stage.bundle):
        square = (bundle.width, bundle.width)
        shares = np.concatenate(
            [n.shares.get(bundle, np.zeros((len(n.residual), *square))) for n in noises]
        )
        inverse = np.linalg.inv(pilot.near.roots[bundle])
        own = inverse.T @ shares @ inverse
        for m, k in zip(*np.tril_indices(bundle.width), strict=True):
            keys.append(shares[:, m, k])
            columns.append(own[:, m, k] * (1 if m == k else 2))
    rounded = np.round(np.sign(keys) * np.sqrt(np.abs(keys)) / ALIKE).astype(np.int8)
    _, first, kinds = np.unique(rounded, axis=1, return_index=True, return_inverse=True)
    return {
        "variance_count": len(columns),
        "noise_count": len(first),
        "noise_shares": np.array(columns)[:, first].T,
        "noise_kind": kinds + 1,
    }


def _coefficient_data(pilot: Pilot) -> StanData:
    unknowns = pilot.unknowns
    stage = next(stage for stage in pilot.stages if stage.bundle is None)
    rotation = unknowns.unwhitening @ stage.basis.left
    # Each earlier unknown is taken to be as uncertain as it is given all else.
    variance = 1 / (pilot.near.info + pilot.near.prior_precision).diagonal()
    shifts = unknowns.unwhitening @ stage.estimates[:, :-1]
    return {
        "coefficient_rotation": rotation,
        "edge_width": np.sqrt((rotation**2).sum(axis=1) + shifts**2 @ variance),
    }


def _joined(arrays: Iterable[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.empty(0), *arrays])
