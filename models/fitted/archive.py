"""A model as one zip of its files. An archive that is read is untrusted input."""

import io
import re
import zipfile
import zlib
from dataclasses import replace
from typing import IO

from topicd.models.decompression import DecompressionLimit, describe_unreadable_member
from topicd.models.document import Document
from topicd.models.encoders.registry import EncoderRegistry
from topicd.models.errors import InvalidInputError, Remedy, UnavailableError
from topicd.models.fitted.model import TopicModel
from topicd.models.fitted.serialization import FILE_NAMES, deserialize_model, serialize_model
from topicd.models.fitted.validation import InvalidModelError, require

# Parsed JSON takes many times its size in memory.
MAX_FILE_MB = {"manifest.json": 4, "topics.json": 64}
# Weights are nearly incompressible.
MAX_COMPRESSION_RATIO, RATIO_THRESHOLD_MB = 10, 32
MAX_LABEL_CHARACTERS = 10_000
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OSError, OverflowError, ValueError)


def write_zip(model: TopicModel, file: IO[bytes]) -> None:
    """Write the archive without timestamps, so that one model always gives the same bytes."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in sorted(serialize_model(model).items()):
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)


def read_zip(file: IO[bytes], encoders: EncoderRegistry, *, max_mb: float) -> TopicModel:
    """Return the validated model. `max_mb` limits the decompressed size."""
    try:
        model = deserialize_model(_extract_files(file, max_mb), encoders)
        for topic in model.topics:
            length = len(topic.label + topic.key + topic.description + (topic.generated or topic).label)
            length += len(topic.llm.label + topic.llm.description) if topic.llm else 0
            cause = f"topic {topic.id}: its texts have {length} characters; the maximum is {MAX_LABEL_CHARACTERS}"
            require(length <= MAX_LABEL_CHARACTERS, cause)
        return _bind_local_encoder(model)
    except InvalidModelError as error:
        raise _build_invalid_model_error(str(error), Remedy.EXPORT_MODEL) from error
    except UnavailableError as error:
        if error.code in ("model_too_new", "encoder_changed"):  # The cause is the file, not the service.
            raise InvalidInputError(error.code, error.detail, error.remedy) from error
        raise


def add_document_counts(model: TopicModel, document_count: int) -> TopicModel:
    """Return `model` with current document counts in its metrics, for an export. Stored files' counts may be stale."""
    sizes = [topic.documents for topic in model.topics]
    metrics = model.manifest.metrics | {"topic_sizes": [*sizes], "without_topic": document_count - sum(sizes)}
    return replace(model, manifest=model.manifest.model_copy(update={"metrics": metrics}))


def count_documents(model: TopicModel) -> int:
    """Return the number of training documents of an imported model, whose metrics are not validated."""
    unassigned_count = model.manifest.metrics.get("without_topic")
    if not (isinstance(unassigned_count, int) and 0 < unassigned_count < 2**31):
        unassigned_count = 0
    return sum(topic.documents for topic in model.topics) + unassigned_count


def _build_invalid_model_error(cause: str, remedy: Remedy) -> InvalidInputError:
    return InvalidInputError("invalid_model", f"This is not a usable model.zip: {cause}.", remedy)


def _extract_files(file: IO[bytes], max_mb: float) -> dict[str, bytes]:
    """Return the members' contents. They stay in memory, so that no member's name is used as a path."""
    compressed_bytes = file.seek(0, io.SEEK_END)
    try:
        with zipfile.ZipFile(file) as archive:
            _check_members(archive.infolist(), compressed_bytes, max_mb)
            # Without a size argument, zipfile decompresses past the declared size before it truncates.
            return {member.filename: archive.open(member).read(member.file_size) for member in archive.infolist()}
    except InvalidModelError:
        raise
    except _ZIP_ERRORS as error:
        raise InvalidModelError("it is not a zip, or is truncated or damaged") from error


def _check_members(members: list[zipfile.ZipInfo], compressed_bytes: int, max_mb: float) -> None:
    for member in members:
        name = member.orig_filename
        require(name in FILE_NAMES, f"it contains {name[:80]!r}, and a model has only {', '.join(FILE_NAMES)}")
        if name in MAX_FILE_MB:
            require(member.file_size <= MAX_FILE_MB[name] * 2**20, f"{name} is over {MAX_FILE_MB[name]} MB")
    if cause := describe_unreadable_member(members):
        raise InvalidModelError(cause)
    for name in FILE_NAMES:
        count = sum(member.filename == name for member in members)
        require(count == 1, f"it contains {name} more than once" if count else f"it lacks {name}")
    limit = DecompressionLimit(max_mb, MAX_COMPRESSION_RATIO, RATIO_THRESHOLD_MB)
    violation = limit.find_violation(sum(member.file_size for member in members), compressed_bytes)
    if violation == "size":
        raise _build_invalid_model_error(f"it decompresses to over {max_mb:g} MB", Remedy.RAISE_UPLOAD_LIMIT)
    require(violation is None, f"it decompresses to over {MAX_COMPRESSION_RATIO} times its size, which no model does")


def _bind_local_encoder(model: TopicModel) -> TopicModel:
    """Return `model` with the identity of the local copy of its encoder, so that an archive selects no download."""
    if (identity := model.manifest.encoder) is None:
        return model
    model.encoders.require_allowed(identity.name)
    is_commit = identity.revision is None or re.fullmatch("[0-9a-f]{40}", identity.revision)
    require(is_commit, "its encoder's revision is not a commit hash")
    if model.manifest.options.context != "full":
        return model  # It never runs its encoder.
    encoder = model.encoders.load(identity, use_revision=False)
    model = replace(model, manifest=model.manifest.model_copy(update={"encoder": encoder.identity}))
    try:
        model.infer([Document("text")])
    except ValueError as error:
        raise InvalidModelError("its weights are for an encoder of another dimension") from error
    return model
