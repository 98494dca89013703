"""Counts the words removed from a corpus as markup, headers, quotes or signatures, and prints the longest spans."""

import argparse
import json
import lzma
import time
from itertools import groupby
from pathlib import Path

from topicd.core.ingest.formats import get_declared_format
from topicd.core.ingest.schema_inference import infer_schema
from topicd.core.ingest.upload import Upload
from topicd.models.document import Document
from topicd.models.text.tokenized_corpus import extract_message, tokenize_documents
from topicd.models.text.tokenizer import SEPARATORS, get_tokenizer


def load_texts(path: Path) -> list[str]:
    """Return the texts of a `.jsonl.xz` corpus, or of any file that can be uploaded."""
    if path.suffix == ".xz":
        with lzma.open(path, "rt", encoding="utf-8") as lines:
            return [json.loads(line)["text"] for line in lines]
    with path.open("rb") as file, Upload(file, get_declared_format(path.name), path.name).parse() as table:
        [column] = infer_schema(table).text_columns
        return [text for batch in table.batches for text in batch.cells[column].to_pylist() if text]


def count_words(text: str) -> int:
    return sum(token not in SEPARATORS for token in get_tokenizer().split_tokens(text))


def find_longest_removed_span(text: str) -> str:
    cleaned = extract_message(text, strip_mail=True).body
    runs = groupby(get_tokenizer().split_spans(text), lambda span: cleaned[span.start : span.end].isspace())
    removed_runs = [list(spans) for is_removed, spans in runs if is_removed]
    longest = max(removed_runs, key=len, default=[])
    return text[longest[0].start : longest[-1].end] if longest else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, nargs="+")
    parser.add_argument("--cuts", type=int, default=5, help="number of removed spans to print")
    arguments = parser.parse_args()
    for path in arguments.corpora:
        texts = load_texts(path)
        start = time.process_time()
        tokenize_documents(map(Document, texts), get_tokenizer(), strip_mail=True)
        seconds = time.process_time() - start
        word_counts = list(map(count_words, texts))
        cleaned = (extract_message(text, strip_mail=True).body for text in texts)
        removed_counts = [
            0 if body == text else word_count - count_words(body)
            for text, body, word_count in zip(texts, cleaned, word_counts, strict=True)
        ]
        removed_total = sum(removed_counts)
        print(
            f"{path.name}: {sum(count > 0 for count in removed_counts):,} of {len(texts):,} documents lose "
            f"{removed_total:,} words ({removed_total / sum(word_counts):.2%}); tokenised in {seconds:.2f} s"
        )
        for index in sorted(range(len(texts)), key=lambda index: -removed_counts[index])[: arguments.cuts]:
            if removed_counts[index] > 0:
                span = find_longest_removed_span(texts[index])
                print(f"  document {index + 1}, {removed_counts[index]} words: {span[:200]!r}")


if __name__ == "__main__":
    main()
