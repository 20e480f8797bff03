"""Directions, in radians, whose means and differences are taken on the circle."""

import numpy as np

from stanmake.models.base import Outline


def is_angle(outline: Outline) -> bool:
    return outline.expected.statistic == "direction"


def around(angles: np.ndarray, centre: np.ndarray | float = 0.0) -> np.ndarray:
    """The same directions, each within half a turn of the centre."""
    return angles - 2 * np.pi * np.round((angles - centre) / (2 * np.pi))


def mean_direction(angles: np.ndarray) -> np.ndarray:
    """Along the last axis, which is kept."""
    return np.angle(np.exp(1j * angles).mean(axis=-1, keepdims=True))


def together(angles: np.ndarray) -> np.ndarray:
    """Draws of a direction near half a turn, kept from falling to both ends of the scale."""
    return around(angles, mean_direction(angles))
