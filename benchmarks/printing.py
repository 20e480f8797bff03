"""Markdown tables, a row at a time, since rows take long to measure."""

from collections.abc import Callable


def start_table(*columns: str) -> Callable[..., None]:
    """Prints the header, and gives the function that prints a row."""

    def print_row(*cells: str) -> None:
        print("|", " | ".join([*cells, *[""] * (len(columns) - len(cells))]), "|", flush=True)

    print_row(*columns)
    print_row(*["---"] * len(columns))
    return print_row
