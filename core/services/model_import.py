"""Importing a model.zip. The model has no corpus and no job."""

from typing import IO

from topicd.core.db import models
from topicd.core.db.json_types import ModelSummary
from topicd.core.db.tables import ModelRow, generate_id
from topicd.core.resources import Resources
from topicd.core.storage.model_files import save_model
from topicd.models.errors import TopicdError
from topicd.models.fitted.archive import count_documents, read_zip


def import_model(resources: Resources, file: IO[bytes], name: str | None) -> ModelRow:
    with resources.transaction() as session:
        models.check_name_available(session, name)
    model = read_zip(file, resources.encoders, max_mb=resources.settings.max_upload_mb)
    summary = ModelSummary.from_model(model, document_count=count_documents(model))
    model_id = generate_id("model")
    row = ModelRow(id=model_id, prefix=f"imports/{model_id}", summary=summary)
    try:
        save_model(resources.artifacts, row.prefix, model)
        with resources.transaction() as session:
            session.add(row)
            session.flush()
            models.rename_model(session, row, name)
            session.refresh(row)
    except TopicdError:  # After any other error the row may exist. If it does not, the sweep deletes the files.
        resources.artifacts.try_delete(row.prefix)
        raise
    return row
