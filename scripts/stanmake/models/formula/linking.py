"""(1 | p | g): group terms that have the same id and group share one covariance."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from stanmake.errors import UserError, listing
from stanmake.models.formula.covariance import Covariance
from stanmake.models.formula.prior_book import PriorBook

MOST_BLOCKS = 60
# A term's id, its covariance on its own, and the matrix that relates its levels.
Linkable = tuple[str, Covariance, str | None]


def shared_covariances(terms: Sequence[Linkable], book: PriorBook) -> dict[str, Covariance]:
    """By each term's key. Its blocks keep the order of `terms`."""
    together: dict[tuple[str, str], list[Linkable]] = {}
    for link_id, own, matrix in terms:
        together.setdefault((link_id, own.group), []).append((link_id, own, matrix))
    uses = Counter(link_id for link_id, _, _ in terms)
    found: dict[str, Covariance] = {}
    for (link_id, group), members in together.items():
        if len(members) == 1 < uses[link_id]:
            groups = listing(name for other, name in together if other == link_id)
            raise UserError(
                f"|{link_id}| stands with different groups: {groups}. Only the effects of one "
                "group can be correlated, so give each its own id, or none."
            )
        if len({(own.correlated, own.strata, matrix) for _, own, matrix in members}) > 1:
            raise UserError(
                f"the terms with |{link_id}| {group} differ in by, cov or cor. "
                "Write the group alike in each."
            )
        blocks = {key: names for _, own, _ in members for key, names in own.members.items()}
        responses = tuple(name for _, own, _ in members for name in own.responses)
        shared = replace(members[0][1], members=blocks, responses=responses)
        if len(shared.blocks) > MOST_BLOCKS:
            raise UserError(f"the terms with |{link_id}| may have {MOST_BLOCKS} columns in all.")
        found |= dict.fromkeys(blocks, shared.with_prior(book))
    return found
