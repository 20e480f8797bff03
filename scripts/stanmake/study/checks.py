"""The keys under `checks`."""

from pydantic import Field

from stanmake.study.sections import Section, Texts


class ResidualChecks(Section):
    against: Texts = Field(default_factory=list)
    """Further columns to check the residuals against, besides those that the models use."""
    time: str | None = None
    """The column of times or dates, along which neighbouring residuals are compared."""
    space: tuple[str, str] | None = None
    """The two columns of coordinates, in the same units, likewise."""
