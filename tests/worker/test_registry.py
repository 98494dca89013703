from topicd.core.db.tables import Kind
from topicd.worker.handlers.registry import SPEC_BY_KIND


def test_every_job_kind_has_a_spec():
    assert set(SPEC_BY_KIND) == set(Kind)
