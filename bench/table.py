"""Markdown tables, printed a row at a time so that a long run shows its progress."""


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)
