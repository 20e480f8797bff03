"""From a pilot fit to the changes of variable in Stan. docs/geometry.md derives them."""

import numpy as np

from stanmake.models.base import StanData
from stanmake.models.formula.pilot import Block, Pilot, PredictorFit

MOST_DIRECTIONS = 12
# A direction is stretched if the coefficients take at least this share of its information.
MIMICKED = 0.4
WIDEST_START = 0.7


def geometry(pilot: Pilot, non_centred: bool) -> StanData:
    layout, groups = pilot.structure.layout, pilot.structure.groups
    blocks = [block for fit in pilot.fits for block in fit.blocks]
    K, R, B = layout.sizes["coefficients"], layout.sizes["effects"], len(blocks)
    data: StanData = {
        **{name: np.zeros(K) for name in ("coefficient_centre", "edge_width", "data_share")},
        **{name: np.zeros(R) for name in ("info", "score", "info_with_parent", "parent_centre")},
        **{name: np.zeros((B, MOST_DIRECTIONS)) for name in ("direction_info", "share_mimicked")},
        "coefficient_map": np.zeros((K, K + R + 1)),
        "parent": np.zeros(R, dtype=int),
        "block_directions": np.zeros(B, dtype=int),
        "directions": np.zeros((MOST_DIRECTIONS, R)),
        "cor_spread": [len(term.levels) ** -0.5 for term in groups for _ in term.cor_names()],
    }
    for fit in pilot.fits:
        # How each effect and each whitened coefficient compete for the same data.
        shared = fit.z_transposed @ (fit.x @ fit.rotation * fit.weights[:, None])
        _place_coefficients(fit, layout.spans[fit.fixed.key]["coefficients"], shared, data)
        if not non_centred:
            _place_effects(fit, fit.lifted(shared, backwards=True), data)
    D = data["D"] = int(data["block_directions"].max(initial=0))
    data["directions"] = data["directions"][:D]
    for name in ("direction_info", "share_mimicked"):
        data[name] = data[name][:, :D]
    related = [block for block in blocks if block.basis is not None and block.column == 0]
    for number, block in enumerate(related, 1):
        data[f"basis_{number}"] = block.basis
        data[f"related_size_{number}"] = len(block.term.levels)
        data[f"related_count_{number}"] = len(block.term.blocks)
        data[f"related_blocks_{number}"] = block.number + 1 + np.arange(len(block.term.blocks))
    return data | _place_scalars(pilot)


def _place_scalars(pilot: Pilot) -> StanData:
    centre, spread = pilot.free.copy(), pilot.curvature**-0.5
    for index, scalar in enumerate(pilot.scalars):
        if np.isfinite(scalar.bounds[0]):
            spread[index] = min(spread[index], WIDEST_START)
    for fit in pilot.fits:
        for block in fit.blocks:
            centre[block.scalar] = pilot.scalars[block.scalar].free(block.sd)
            spread[block.scalar] = (2 * fit.freedom(block) + 2) ** -0.5
    data = {"scalar_centre": centre, "scalar_spread": spread, "residual": 0, "pilot_residual_sd": 1}
    if (residual := pilot.residual) is not None:
        sd = pilot.scalars[residual].bounded(centre[residual])
        data |= {"residual": residual + 1, "pilot_residual_sd": sd}
    return data


def _place_coefficients(fit: PredictorFit, span: slice, shared: np.ndarray, data: StanData) -> None:
    """Coefficients are sampled as departures from their best values given the group effects."""
    shift = -fit.rotation @ shared.T
    low, high = np.reshape([c.bounds for c in fit.fixed.coefficients], (-1, 2)).T
    data["coefficient_map"][span, span] = fit.rotation
    data["coefficient_map"][span, len(data["coefficient_map"]) : -1] = shift
    data["data_share"][span] = (1 - fit.prior_precision @ fit.rotation**2).clip(0, 1)
    data["edge_width"][span] = np.sqrt((fit.rotation**2).sum(axis=1) + shift**2 @ fit.variance)
    centre = fit.coefficients.clip(low, high)
    data["coefficient_centre"][span] = centre - shift @ fit.lifted(fit.effects)


def _place_effects(fit: PredictorFit, shared: np.ndarray, data: StanData) -> None:
    """Each block is set given its parent, with its own children averaged out."""
    info = fit.info.copy()
    # What is left of the whitened coefficients' precision, once a block's children are free.
    coefficient_info = {block.number: np.eye(shared.shape[1]) for block in fit.blocks}
    for position, block in reversed(list(enumerate(fit.blocks))):
        span = block.span
        info[span] = np.maximum(info[span], 0.01 * fit.info[span])
        precision = info[span] + block.sd**-2
        data["info"][span] = info[span]
        data["score"][span] = fit.effects[span] * precision
        _stretch(block, info[span], shared[span], coefficient_info[block.number], data)
        if found := _find_parent(block, fit.blocks[:position]):
            parent, above = found
            with_parent = block.total(fit.weights * block.slopes * parent.slopes)
            data["parent"][span], data["info_with_parent"][span] = above + 1, with_parent
            data["parent_centre"][span] = fit.effects[above]
            coefficient_info[parent.number] -= shared[span].T / precision @ shared[span]
            np.subtract.at(info, above, with_parent**2 / precision)
            np.subtract.at(shared, above, shared[span] * (with_parent / precision)[:, None])


def _find_parent(block: Block, earlier: list[Block]) -> tuple[Block, np.ndarray] | None:
    """The last earlier term whose levels contain this block's, and each level's effect there."""
    for parent in reversed(earlier):
        if parent.column == 0 and parent.basis is None and block.basis is None:
            above = np.zeros(len(block.term.levels), dtype=int)
            above[block.levels] = parent.levels
            if (above[block.levels] == parent.levels).all():
                return parent, parent.span.start + above
    return None


def _stretch(
    block: Block, info: np.ndarray, shared: np.ndarray, coefficient_info: np.ndarray, data: StanData
) -> None:
    """Finds the directions in which the coefficients can mimic a block's effects."""
    variance = np.divide(1, info, out=np.zeros_like(info), where=info > 1e-12 * block.sd**-2)
    values, vectors = np.linalg.eigh(coefficient_info)
    overlap = np.sqrt(variance)[:, None] * shared @ (vectors / np.sqrt(values.clip(1e-6)))
    directions, roots, _ = np.linalg.svd(overlap, full_matrices=False)
    count = min(int((roots**2 > MIMICKED).sum()), MOST_DIRECTIONS)
    typical = 1 / (variance @ directions[:, :count] ** 2)
    data["block_directions"][block.number] = count
    data["directions"][:count, block.span] = directions[:, :count].T
    data["direction_info"][block.number, :count] = typical
    data["share_mimicked"][block.number, :count] = (roots[:count] ** 2).clip(0, 1)
