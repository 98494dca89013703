"""The registry of job kinds, and the construction and serialization of their specs."""

from sqlalchemy.orm import Session

from topicd.core.db.corpora import find_scores_prefix
from topicd.core.db.corrections import StoredCorrection, list_corrected_corpora, read_corrections
from topicd.core.db.tables import CorpusRow, JobRow, Kind, ModelRow
from topicd.core.jobs.state import Attempt
from topicd.worker.handlers.base import JobSpec
from topicd.worker.handlers.labeling import LabelingSpec
from topicd.worker.handlers.merging import MergeSpec
from topicd.worker.handlers.pruning import PruningSpec
from topicd.worker.handlers.refitting import RefitSpec
from topicd.worker.handlers.scoring import BatchSpec, ShardJoinSpec, ShardSpec
from topicd.worker.handlers.training import TrainingSpec

SPEC_BY_KIND: dict[str, type[JobSpec]] = {
    Kind.TRAIN: TrainingSpec,
    Kind.BATCH: BatchSpec,
    Kind.MERGE: MergeSpec,
    Kind.REFIT: RefitSpec,
    Kind.LABEL: LabelingSpec,
}
_INTERNAL_SPECS: list[type[JobSpec]] = [ShardSpec, ShardJoinSpec, PruningSpec]
_SPEC_BY_NAME = {spec.__name__: spec for spec in (*SPEC_BY_KIND.values(), *_INTERNAL_SPECS)}


def build_job_spec(session: Session, claimed: JobRow) -> JobSpec:
    """Return the spec of a job or shard whose attempt is locked, which guarantees that its input rows exist."""
    job = session.get_one(JobRow, claimed.batch_id) if claimed.batch_id else claimed
    corpus = session.get_one(CorpusRow, job.corpus_id) if job.corpus_id else None
    source = session.get_one(ModelRow, job.source_model_id) if job.source_model_id else None
    parent = session.get_one(ModelRow, job.parent_id) if job.parent_id else None
    available_inputs = {  # Each spec class validates the fields that it declares, and ignores the others.
        "job_id": job.id,
        "output_prefix": Attempt.from_job(claimed).prefix,
        "corpus": corpus,
        "corpus_id": job.corpus_id,
        "options": claimed.options,
        "outlier_threshold": job.options.get("outlier_threshold"),
        "slice": job.slice,
        "parent": parent,
        "parent_corpus": session.get_one(CorpusRow, parent.corpus_id) if parent and parent.corpus_id else None,
        "source": source,
        "source_prefix": source and source.prefix,
        "source_scores_prefix": source and corpus and find_scores_prefix(session, source, corpus),
        "source_corrections": read_corrections(session, source.id, corpus.id)
        if job.slice and source and corpus
        else [],
        "corrected_corpora": _read_corrected_corpora(session, job),
        "restarted_by_erasure": job.restarted_by_erasure,
    }
    spec_class = ShardSpec if claimed.batch_id else SPEC_BY_KIND[job.kind]
    return spec_class.model_validate(available_inputs, from_attributes=True)


def _read_corrected_corpora(session: Session, job: JobRow) -> dict[str, tuple[CorpusRow, list[StoredCorrection]]]:
    if job.kind != Kind.REFIT or job.parent_id is None:
        return {}
    corpora = list_corrected_corpora(session, job.parent_id)
    return {corpus.id: (corpus, read_corrections(session, job.parent_id, corpus.id)) for corpus in corpora}


def serialize_spec(spec: JobSpec) -> bytes:
    return f"{type(spec).__name__} {spec.model_dump_json()}\n".encode()


def parse_spec(line: bytes) -> JobSpec:
    class_name, _, payload = line.partition(b" ")
    return _SPEC_BY_NAME[class_name.decode()].model_validate_json(payload)
