"""A model's files: JSON and safetensors, never a pickle. The safetensors keys are part of the stored format."""

import hashlib
import io
import json
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, Field, ValidationError
from safetensors import SafetensorError, safe_open

from topicd.models.arrays import Array
from topicd.models.context.projection import ContextProjection
from topicd.models.context.student import Student
from topicd.models.encoders.registry import EncoderRegistry
from topicd.models.errors import UnavailableError
from topicd.models.fitted.inference import INFERENCE_METHODS, ThetaEstimator
from topicd.models.fitted.model import FORMAT_VERSION, Manifest, TopicModel
from topicd.models.fitted.novelty import FEATURE_MAXIMA, QUANTILE_COUNT, NoveltyScale
from topicd.models.fitted.validation import MAX_DIMENSION, InvalidModelError, check_arrays, is_obsolete_key, require
from topicd.models.labels.derivation import add_missing_texts
from topicd.models.results import Topic
from topicd.models.segments.segmenter import Segmenter
from topicd.models.supervision.evaluation import is_valid_evaluation
from topicd.models.supervision.head import GATE_COUNT, LinearHead
from topicd.models.text.ignored_terms import IgnoredTerms
from topicd.models.text.preprocessor import Preprocessor
from topicd.models.text.tokenizer import TOKENIZER_VERSION, get_tokenizer
from topicd.models.text.vocabulary import Vocabulary
from topicd.models.topics.ranking import Ranking

WEIGHTS_FILE = "weights.safetensors"
FILE_NAMES = ("manifest.json", "topics.json", WEIGHTS_FILE)


class _ManifestHeader(BaseModel):
    format_version: int


class _ManifestFile(Manifest, frozen=True):
    checksums: dict[str, str]


class _TopicsFile(BaseModel):
    topics: list[Topic]
    words: list[str]
    core: int
    phrases: list[str] = []
    languages: list[str] = ["en"]
    tokenizer_version: int = Field(1, ge=1, le=TOKENIZER_VERSION)
    filters_prose: bool = False
    stop_terms: list[str] = []
    column_terms: list[str] = []
    segmenter_words: list[str] = []
    has_method: bool = True
    has_head: bool = False
    has_student: bool = False


def serialize_model(model: TopicModel) -> dict[str, bytes]:
    """Return the content of each of FILE_NAMES, in the current format."""
    vocabulary = model.vocabulary
    topics = _TopicsFile(
        topics=list(model.topics),
        words=list(vocabulary.words),
        core=vocabulary.core_size,
        phrases=list(vocabulary.phrases),
        languages=list(vocabulary.languages),
        tokenizer_version=vocabulary.preprocessor.tokenizer.version,
        filters_prose=vocabulary.preprocessor.filters_prose,
        stop_terms=sorted(vocabulary.preprocessor.stop_terms.terms),
        column_terms=sorted(vocabulary.preprocessor.column_terms.terms),
        segmenter_words=list(model.segmenter.words) if model.segmenter else [],
        has_method=model.inference.method is not None,
        has_head=model.inference.head is not None,
        has_student=model.inference.context.student is not None,
    )
    # safetensors ignores strides, which scrambles a transposed array.
    arrays = {key: np.ascontiguousarray(array) for key, array in _get_arrays(model).items() if array is not None}
    files = {"topics.json": topics.model_dump_json().encode(), WEIGHTS_FILE: safetensors.numpy.save(arrays)}
    checksums = {name: _compute_checksum(content) for name, content in files.items()}
    manifest = _ManifestFile(**dict(model.manifest, format_version=FORMAT_VERSION), checksums=checksums)
    return files | {"manifest.json": manifest.model_dump_json(indent=1).encode()}


def load_stored_model(files: Mapping[str, bytes], encoders: EncoderRegistry, weights: Path | None = None) -> TopicModel:
    """Like `deserialize_model`, for files that this service wrote: invalid ones raise `model_damaged`."""
    try:
        return deserialize_model(files, encoders, weights)
    except InvalidModelError as error:
        raise UnavailableError(
            "model_damaged", f"The model's files are damaged: {error}. Restore them from a backup, or train again."
        ) from error


def deserialize_model(files: Mapping[str, bytes], encoders: EncoderRegistry, weights: Path | None = None) -> TopicModel:
    """Return the validated model, or raise InvalidModelError.

    `weights` is a path that replaces `files[WEIGHTS_FILE]`, so that the arrays are in memory only once.
    """
    version = _parse_json_file(_ManifestHeader, files, "manifest.json").format_version
    if version > FORMAT_VERSION:
        raise UnavailableError(
            "model_too_new",
            f"This model has format {version}, and this topicd reads up to {FORMAT_VERSION}. Upgrade topicd.",
        )
    manifest = _parse_json_file(_ManifestFile, files, "manifest.json")
    weights_source = weights or files[WEIGHTS_FILE]
    for name, source in (("topics.json", files["topics.json"]), (WEIGHTS_FILE, weights_source)):
        require(_compute_checksum(source) == manifest.checksums.get(name), f"{name} does not match its checksum")
    file = _parse_json_file(_TopicsFile, files, "topics.json")
    arrays = _read_arrays(weights_source)
    _validate_model(manifest, file, arrays)

    boilerplate_hashes = arrays.get("model.boilerplate", np.zeros(0, np.int64))
    tokenizer = get_tokenizer(file.languages, file.tokenizer_version)
    stop_terms, column_terms = (IgnoredTerms(frozenset(terms)) for terms in (file.stop_terms, file.column_terms))
    strips_mail = manifest.options.boilerplate == "drop"
    preprocessor = Preprocessor(
        strips_mail, boilerplate_hashes, tokenizer, file.filters_prose, stop_terms, column_terms
    )
    context = ContextProjection(
        arrays["inference.context.table"],
        arrays["inference.context.centre"],
        arrays.get("inference.context.sentence_weights"),
        Student.from_arrays(arrays) if file.has_student else None,
    )
    method = INFERENCE_METHODS[manifest.options.method].from_arrays(arrays) if file.has_method else None
    head = LinearHead.from_arrays(arrays) if file.has_head else None
    quantiles, segmenter = arrays["novelty.quantiles"], None
    segment_quantiles = arrays.get("novelty.segment_quantiles", quantiles)
    if file.segmenter_words:
        segmenter = Segmenter(
            file.segmenter_words, arrays["segmenter.topic_scores"], arrays["segmenter.boundary_scores"]
        )
    return TopicModel(
        manifest=Manifest(**{name: value for name, value in manifest if name != "checksums"}),
        topics=add_missing_texts(file.topics, file.languages[0]),
        vocabulary=Vocabulary(
            file.words, file.core, arrays["model.idf"], preprocessor, file.languages, file.phrases, manifest.stop_words
        ),
        inference=ThetaEstimator(method, context, arrays["inference.shown"], head),
        novelty=NoveltyScale(arrays["novelty.groups"], arrays["novelty.weights"], quantiles, segment_quantiles),
        ranking=Ranking(arrays["ranking.words"], arrays["ranking.weights"]),
        word_counts=arrays["model.word_counts"],
        vectors=arrays["model.vectors"],
        encoders=encoders,
        beta=arrays.get("trainable.beta"),
        document_fractions=arrays.get("trainable.document_shares"),
        segmenter=segmenter,
    )


def _get_arrays(model: TopicModel) -> dict[str, Array | None]:
    return {
        "model.idf": model.vocabulary.idf,
        "model.boilerplate": model.vocabulary.preprocessor.boilerplate_hashes,
        "model.word_counts": model.word_counts,
        "model.vectors": model.vectors,
        "inference.shown": model.inference.merge_matrix,
        "inference.context.table": model.inference.context.table,
        "inference.context.centre": model.inference.context.centre,
        "inference.context.sentence_weights": model.inference.context.sentence_weights,
        **model.inference.to_arrays(),
        "novelty.groups": model.novelty.centroids,
        "novelty.weights": model.novelty.feature_weights,
        "novelty.quantiles": model.novelty.quantiles,
        "novelty.segment_quantiles": model.novelty.segment_quantiles,
        "segmenter.topic_scores": model.segmenter.topic_scores if model.segmenter else None,
        "segmenter.boundary_scores": model.segmenter.boundary_scores if model.segmenter else None,
        "ranking.words": model.ranking.words,
        "ranking.weights": model.ranking.weights,
        "trainable.beta": model.beta,
        "trainable.document_shares": model.document_fractions,
    }


def _read_arrays(source: bytes | Path) -> dict[str, Array]:
    try:
        if isinstance(source, bytes):
            return {key: array for key, array in safetensors.numpy.load(source).items() if not is_obsolete_key(key)}
        with safe_open(source, framework="np", backend="pread") as file:
            return {key: file.get_tensor(key) for key in file.offset_keys() if not is_obsolete_key(key)}
    except (KeyError, TypeError, ValueError, SafetensorError) as error:
        raise InvalidModelError(f"{WEIGHTS_FILE} is unreadable") from error


def _parse_json_file[SchemaT: BaseModel](schema: type[SchemaT], files: Mapping[str, bytes], name: str) -> SchemaT:
    try:
        parsed = schema.model_validate_json(files[name])
        json.dumps(parsed.model_dump(), allow_nan=False)
    except ValidationError as error:
        cause = error.errors()[0]
        location = ".".join(map(str, cause["loc"]))[:80] or "the top level"
        raise InvalidModelError(f"{name} is unreadable at {location} ({cause['msg']})") from error
    except ValueError as error:
        raise InvalidModelError(f"{name} has a number that is not finite") from error
    return parsed


def _validate_model(manifest: Manifest, file: _TopicsFile, arrays: Mapping[str, Array]) -> None:
    options, topics = manifest.options, file.topics
    topic_count, word_count, term_count = len(topics), len(file.words), len(file.words) + len(file.phrases)
    require(1 <= topic_count <= MAX_DIMENSION, f"it has {topic_count} topics; the range is 1 to {MAX_DIMENSION}")
    require([topic.id for topic in topics] == [*range(topic_count)], "its topics are not numbered from 0, in order")
    require(len({topic.key for topic in topics}) == topic_count, "two topics have the same key")
    for topic in topics:
        is_in_range = 0 <= topic.documents < 2**31 and 0 <= topic.share <= 1.001
        require(is_in_range, f"topic {topic.id}: documents={topic.documents} or share={topic.share} is out of range")
        require(0 <= topic.mentions < 2**31, f"topic {topic.id}: mentions={topic.mentions} is out of range")
    require(len(set(file.words)) == word_count, "the vocabulary has a duplicate word")
    require(1 <= file.core <= word_count, f"core is {file.core}; the range is 1 to {word_count}")
    require(re.fullmatch(r"([a-z]{2,3} ){1,64}", " ".join(file.languages) + " "), "its languages are not ISO 639 codes")
    require(options.encoder == (manifest.encoder and manifest.encoder.name), "it names two different encoders")
    require(options.context != "full" or manifest.encoder, "it has context=full and no encoder")
    sizes = {"topics": topic_count, "words": word_count, "core": file.core, "terms": term_count}
    sizes |= {"terms_and_topics": term_count + topic_count, "features": len(FEATURE_MAXIMA), "levels": QUANTILE_COUNT}
    sizes |= {"segmenter_words": len(file.segmenter_words), "boundaries": 2}
    require(file.has_method or file.has_head, "it has neither a method's weights nor a head")
    parts = {options.method: file.has_method, "head": file.has_head, "segmenter": bool(file.segmenter_words)}
    parts |= {"student": file.has_student, "sentences": file.has_student or options.context == "full"}
    require(not file.has_student or options.context == "static", "it has a student, and no static context")
    student_hashes = arrays.get("inference.student.hashes", np.zeros(0))
    sizes["student_rows"] = max(student_hashes.size, 1)
    sizes = check_arrays(arrays, {*filter(parts.get, parts)}, sizes | {"flag": 1})
    require((student_hashes[:-1] < student_hashes[1:]).all(), "inference.student.hashes is not in ascending order")
    latent_count, method_count = sizes["latent"], sizes.get("method_topics", 0)
    require(
        method_count == latent_count or (file.has_head and method_count < latent_count),
        f"its method has {method_count} topics, not {latent_count}",
    )
    require(not file.has_head or sizes["outputs"] == GATE_COUNT + latent_count, "its head has other topics than it")
    require(
        not file.has_head
        or len(arrays["inference.head.wording_hashes"]) == len(arrays["inference.head.wording_weights"]),
        "its head's wording hashes and weights differ in number",
    )
    if "evaluation" in manifest.metrics:
        require(is_valid_evaluation(manifest.metrics["evaluation"], topic_count), "metrics.evaluation is invalid")


def _compute_checksum(source: bytes | Path) -> str:
    with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
        file.seek(0)  # On macOS, every handle of one /dev/fd/N shares its offset.
    return digest
