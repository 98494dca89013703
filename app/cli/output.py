"""Text and JSON output. Text has its control characters escaped here, and is never parsed as markup."""

import json
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import typer
from rich.cells import cell_len

from topicd.app.cli.flags import get_global_flag
from topicd.app.client.progress import escape_control_characters

COLUMN_GAP = "  "
MIN_WRAP_WIDTH = 30


def print_result[T](ctx: typer.Context, value: T, print_text: Callable[[T], object]) -> None:
    if get_global_flag(ctx, "json"):
        # `ensure_ascii`, the default, also escapes non-ASCII control characters.
        print(json.dumps(value, default=lambda record: record.model_dump(mode="json")))
    else:
        print_text(value)


def print_confirmation(ctx: typer.Context, value: object, message: str) -> None:
    print_result(ctx, value, lambda _: print_lines(message))


def print_lines(*lines: str) -> None:
    for line in lines:
        print(escape_control_characters(line))


def print_notice(line: str) -> None:
    print(escape_control_characters(line), file=sys.stderr)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[Any]], empty_text: str = "None.") -> None:
    """Print aligned columns. A header's `>` prefix right-aligns its column. On a terminal, the last column wraps."""
    # Not rich.table.Table, which takes 1.5 s for 2,000 rows against 0.02 s here: `topicd infer` prints a row per text.
    cells = [["-" if cell is None else escape_control_characters(str(cell)) for cell in row] for row in rows]
    if not cells:
        print_notice(empty_text)
        return
    cells.insert(0, [escape_control_characters(header.removeprefix(">")) for header in headers])
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    indent = sum(widths[:-1]) + len(COLUMN_GAP) * (len(widths) - 1)
    wrap_width = shutil.get_terminal_size().columns - indent if sys.stdout.isatty() else 0
    for row in cells:
        *leading, last = map(_pad_cell, row, widths, headers, strict=True)
        lines = _wrap_text(last, wrap_width) if MIN_WRAP_WIDTH <= wrap_width < cell_len(row[-1]) else [last]
        print(COLUMN_GAP.join([*leading, f"\n{' ' * indent}".join(lines)]).rstrip())


def _pad_cell(cell: str, width: int, header: str) -> str:
    padding = " " * (width - cell_len(cell))
    return padding + cell if header.startswith(">") else cell + padding


def _wrap_text(text: str, width: int) -> list[str]:
    from rich.console import Console
    from rich.text import Text

    return [line.plain.rstrip() for line in Text(text.rstrip()).wrap(Console(), width)]
