import io

import pyarrow.parquet as pq
from hypothesis import settings

from topicd.core.columns.cells import to_python_values
from topicd.core.ingest.conversion import write_corpus
from topicd.core.ingest.schema_inference import infer_schema
from topicd.core.ingest.source import ReadOptions
from topicd.core.ingest.upload import Upload
from topicd.core.storage.corpus_file import CorpusDocuments, CorpusFile

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)


def to_records(group):
    columns = {name: to_python_values(cells) for name, cells in group.cells.items()}
    return [{name: values[index] for name, values in columns.items()} for index in range(len(group.ids))]


class StoredUpload:
    """An upload, written as a corpus and read back."""

    def __init__(self, content, file_format="csv", **options):
        content = content.encode() if isinstance(content, str) else content
        file = io.BytesIO()
        with Upload(io.BytesIO(content), file_format, options=ReadOptions(**options)).parse() as table:
            self.schema = infer_schema(table)
            self.document_count = write_corpus(file, table, self.schema)
        self.format = table.format
        self.warnings = [warning["code"] for warning in table.source.warnings]
        self.details = " ".join(warning["detail"] for warning in table.source.warnings)
        self.documents = dict(CorpusDocuments(file, self.schema.text_columns).iter_with_ids())
        self.texts = {name: document.text for name, document in self.documents.items()}
        self.records = [
            index for group in CorpusFile(file, self.schema.text_columns).iter_groups() for index in to_records(group)
        ]
        self.parquet = pq.ParquetFile(file)
        assert self.document_count == len(self.documents)

    def read_cells(self, name):
        return self.parquet.read()[f"column:{name}"]

    def read_column(self, name):
        return self.read_cells(name).to_pylist()
