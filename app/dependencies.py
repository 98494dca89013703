"""The composition root: one instance of each service per API process, and their injection into routes."""

import threading
from typing import Annotated

from fastapi import Depends, Path, Request

from topicd.app.metrics import Metrics
from topicd.app.serving.correction_service import CorrectionService
from topicd.app.serving.document_cache import DocumentCache
from topicd.app.serving.document_map_service import DocumentMapService
from topicd.app.serving.document_service import DocumentService
from topicd.app.serving.export_service import ExportService
from topicd.app.serving.inference_service import InferenceService
from topicd.app.serving.insight_service import InsightService
from topicd.app.serving.job_service import JobService
from topicd.app.serving.model_service import ModelService
from topicd.app.serving.prefetcher import Prefetcher
from topicd.core.jobs.broker import create_celery_app
from topicd.core.limits import Limits
from topicd.core.resources import Resources
from topicd.core.settings import Settings


class Services:
    def __init__(self, settings: Settings) -> None:
        self.resources = resources = Resources(settings)
        self.celery = create_celery_app(settings)
        self.limits = Limits(settings)
        self.metrics = Metrics(resources)
        self.stopping = threading.Event()
        self.jobs = JobService(resources, self.celery, self.stopping)
        self.models = ModelService(resources)
        self.inference = InferenceService(self.models, self.limits)
        self.documents = DocumentService(resources, self.models, DocumentCache(resources, self.stopping), self.limits)
        self.insights = InsightService(self.models, self.documents)
        self.prefetcher = Prefetcher(self.insights)
        self.document_map = DocumentMapService(self.models, self.documents)
        self.exports = ExportService(resources, self.models, self.documents)
        self.corrections = CorrectionService(resources, self.models, self.documents)


async def get_services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


WithServices = Annotated[Services, Depends(get_services)]
ModelPath = Annotated[str, Path(description="The model's id or name.")]
