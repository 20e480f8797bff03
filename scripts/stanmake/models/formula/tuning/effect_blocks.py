"""Group effects as Stan takes them: blocks of levels that share one sd."""

from collections.abc import Sequence
from dataclasses import dataclass

from stanmake.models.formula import correlations
from stanmake.models.formula.parameters import Layout
from stanmake.models.formula.terms.group import Group


@dataclass(frozen=True)
class EffectBlock:
    """One column of a group term; with `by`, for the levels of one stratum."""

    term: Group
    column: int
    # Its place among the model's blocks, among the effects, and that of its sd among the scalars.
    number: int
    span: slice
    scalar: int
    # The earlier blocks that it is correlated with, level by level, and each one's `partial_cor`.
    earlier: tuple[int, ...]
    cors: tuple[int, ...]

    @property
    def size(self) -> int:
        return self.span.stop - self.span.start


def effect_blocks(groups: Sequence[Group], layout: Layout) -> list[EffectBlock]:
    """Of all the model's group terms, in the order of `layout`."""
    blocks: list[EffectBlock] = []
    so_far: dict[tuple[str, int], list[int]] = {}
    for term in groups:
        covariance, spans = term.joint, term.stratum_spans
        first_cor = layout.start(covariance.owner, "partial_cor")
        for column in range(len(term.blocks)):
            start = layout.start(term.key, "effects") + column * len(term.levels)
            for stratum, levels in enumerate(spans):
                related = so_far.setdefault((covariance.owner, stratum), [])
                earlier = tuple(related) if covariance.correlated else ()
                cor = first_cor + stratum * len(covariance.pairs)
                cor += len(correlations.pairs(len(earlier)))
                block = EffectBlock(
                    term,
                    column,
                    number=len(blocks),
                    span=slice(start + levels.start, start + levels.stop),
                    scalar=layout.start(term.key, "scalars") + column * len(spans) + stratum,
                    earlier=earlier,
                    cors=tuple(range(cor, cor + len(earlier))),
                )
                related.append(block.number)
                blocks.append(block)
    return blocks
