from tests.support.job_rows import publish_model, run_in_transaction, start_job
from topicd.core.db.corpora import get_corpus
from topicd.core.db.corrections import read_corrections, write_corrections
from topicd.core.jobs import state
from topicd.core.jobs.submission import MergeRequest


def finish_job(resources, job):
    """Publish the job's model, and return its id."""
    assert run_in_transaction(resources, publish_model, job)
    return run_in_transaction(resources, state.get_job, job.id).model_id


def test_correction_made_while_a_job_runs_is_inherited_once(resources):
    parent_id = finish_job(resources, start_job(resources))
    job = start_job(resources, MergeRequest(parent_id, [[0, 1]]))
    corpus, long_id = run_in_transaction(resources, get_corpus, job.corpus_id), "\0é" * 5000
    assert run_in_transaction(resources, write_corrections, parent_id, corpus, {long_id: ["key"]})
    model_id = finish_job(resources, job)
    assert finish_job(resources, job) == model_id
    assert run_in_transaction(resources, read_corrections, model_id, corpus.id) == [(long_id, ["key"], 0)]


def test_correction_validated_before_an_erasure_is_not_stored(resources):
    model_id = finish_job(resources, job := start_job(resources))
    stale_corpus = run_in_transaction(resources, get_corpus, job.corpus_id)
    with resources.transaction() as session:
        get_corpus(session, job.corpus_id).prefix = "corpora/copy"
    assert not run_in_transaction(resources, write_corrections, model_id, stale_corpus, {"1": []})
    assert run_in_transaction(resources, read_corrections, model_id, job.corpus_id) == []
