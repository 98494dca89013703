"""Reading corrections from an uploaded table: ids and labels, or an edited export of documents."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from topicd.core.columns.cells import FORMULA_START, to_text
from topicd.core.columns.names import find_name, resolve_name
from topicd.core.ingest.batches import Batch
from topicd.core.ingest.upload import Upload
from topicd.core.limits import MAX_CORRECTIONS, TooLargeError
from topicd.core.query.selection import CorpusSelection
from topicd.core.services.topic_references import TopicResolver, normalize_label
from topicd.models.arrays import Array
from topicd.models.errors import InvalidInputError
from topicd.models.results import LABEL_SEPARATOR, NO_TOPIC, NO_TOPIC_LABEL
from topicd.models.topics.tag_matrix import TagMatrix

EXPORT_COLUMNS = ("topics", "label", "topic")
"""In order of precedence, if several were edited in one row."""
THETA_TOLERANCE = 0.01  # A spreadsheet may have rounded θ.
_TOPIC_NUMBER = re.compile(r"(\d{1,9})(?:\.0+)?")
_NO_TOPIC_NAMES = {"", NO_TOPIC, normalize_label(NO_TOPIC_LABEL)}


def read_correction_file(
    upload: Upload, topics_column: str | None, resolver: TopicResolver, selection: CorpusSelection
) -> Iterator[tuple[str, list[int]]]:
    """Yield a document id and topic ids for each row with a label, or in an export for each edited row."""
    options = upload.options.model_copy(update={"header": upload.options.header is not False})
    with replace(upload, options=options).parse() as parsed:
        names = list(dict.fromkeys(name for batch in parsed.batches for name in batch.cells))
        default_id_column = find_name(selection.corpus.id_column or "id", names) or "id"
        id_column = resolve_name(options.id_column or default_id_column, names, "id_column")
        is_export = topics_column is None and "theta_0" in names and not set(names).isdisjoint(EXPORT_COLUMNS)
        column = None if is_export else _choose_topics_column(topics_column, [*filter(id_column.__ne__, names)])
        correction_count = 0
        for batch in parsed.batches:
            ids = _read_ids(batch, id_column, selection)
            if column is None:
                changes = _find_edited_rows(batch, ids, resolver, selection)
            else:
                cells = enumerate(_read_cells(batch, column))
                changes = [(index, _parse_cell(cell, resolver)) for index, cell in cells if cell.strip()]
            if (correction_count := correction_count + len(changes)) > MAX_CORRECTIONS:
                detail = f"The file has over {MAX_CORRECTIONS:,} corrections. Split it, or train with label_column."
                raise TooLargeError("too_many_documents", detail)
            yield from ((ids[index], topic_ids) for index, topic_ids in changes)


def _choose_topics_column(requested: str | None, names: Sequence[str]) -> str:
    candidates = [*filter(None, (find_name(name, names) for name in (*EXPORT_COLUMNS, "labels")))]
    default = candidates[0] if candidates else names[0] if len(names) == 1 else EXPORT_COLUMNS[0]
    return resolve_name(requested or default, names, "topics_column")


def _read_cells(batch: Batch, column: str) -> list[str]:
    return to_text(batch.cells[column]).fill_null("").to_pylist() if column in batch.cells else [""] * batch.size


def _unescape_formula(cell: str) -> str:
    """A CSV export puts an apostrophe before a cell that a spreadsheet would evaluate."""
    return cell[1:] if cell.startswith("'") and re.match(FORMULA_START, cell[1:]) else cell


def _read_ids(batch: Batch, column: str, selection: CorpusSelection) -> list[str]:
    ids = _read_cells(batch, column)
    rows = selection.index.find_id_rows(ids).tolist()
    return [cell if row >= 0 else _unescape_formula(cell.strip()) for cell, row in zip(ids, rows, strict=True)]


def _parse_cell(cell: str, resolver: TopicResolver, *, prefers_numbers: bool = False) -> list[int]:
    """A cell has labels, keys or topic numbers, separated by semicolons. A label may contain one, or be a number."""

    def parse_reference(text: str) -> int | str:
        number = _TOPIC_NUMBER.fullmatch(text)
        return int(number[1]) if number and (prefers_numbers or resolver.find_topic(text) is None) else text

    cell = _unescape_formula(cell)
    if resolver.find_topic(cell) is not None:
        return resolver.resolve_topics([parse_reference(cell.strip())])
    if normalize_label(cell) in _NO_TOPIC_NAMES:
        return []
    return resolver.resolve_topics(map(parse_reference, filter(None, map(str.strip, cell.split(";")))))


def _find_edited_rows(
    batch: Batch, ids: Sequence[str], resolver: TopicResolver, selection: CorpusSelection
) -> list[tuple[int, list[int]]]:
    """Return the index and topic ids of each edited row of an export.

    A row with the model's own topics is unedited too, so that an older export reverts no later correction.
    """
    rows = selection.index.find_id_rows(ids)
    current, predicted = (_list_topic_ids(tags, rows) for tags in (selection.tags, selection.index.tags))
    cells = {name: _read_cells(batch, name) for name in EXPORT_COLUMNS if name in batch.cells}

    def list_edited_columns(index: int, topic_ids: list[int]) -> list[str]:
        labels = [resolver.topics[topic].label for topic in topic_ids]
        exported = {"topics": LABEL_SEPARATOR.join(labels), "label": "".join(labels[:1])}
        exported["topic"] = str(topic_ids[0]) if topic_ids else ""
        return [
            name
            for name, column in cells.items()
            if exported[name] not in (column[index], _unescape_formula(column[index]), column[index].removesuffix(".0"))
        ]

    edits = []
    for index in range(batch.size):
        if names := min((list_edited_columns(index, each[index]) for each in (current, predicted)), key=len):
            edits.append((index, _parse_cell(cells[names[0]][index], resolver, prefers_numbers=names[0] == "topic")))
    _check_same_model(batch, {int(rows[index]): index for index, _ in edits if rows[index] >= 0}, selection)
    return edits


def _list_topic_ids(tags: TagMatrix, rows: Array) -> list[list[int]]:
    """Return each row's topics in order, and none for the row -1."""
    ranks = tags.select_rows(rows[rows >= 0]).ranks.tolil()
    ranked = (sorted(zip(*pair, strict=True)) for pair in zip(ranks.data, ranks.rows, strict=True))
    return [[topic for _, topic in next(ranked)] if row >= 0 else [] for row in rows.tolist()]


def _check_same_model(batch: Batch, index_by_row: dict[int, int], selection: CorpusSelection) -> None:
    """In another model's export, every row on which the two models disagree would count as edited."""
    rows = sorted(index_by_row)
    thetas = (theta for block in selection.index.iter_matrix_blocks("theta", np.array(rows, int)) for theta in block)
    for row, theta in zip(rows, thetas, strict=True):
        with suppress(KeyError, ValueError):
            cell = str(batch.cells[f"theta_{theta.argmax()}"][index_by_row[row]].as_py())
            if abs(float(cell.replace(",", ".")) - theta.max()) > THETA_TOLERANCE:
                fix = "Select the model that exported it, or name the column to store in full with topics_column."
                raise InvalidInputError("other_model", f"The file's θ is not this model's. {fix}")
