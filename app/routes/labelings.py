from fastapi import APIRouter, Depends, Response
from pydantic import BaseModel, Field

from topicd.app.dependencies import ModelPath, WithServices
from topicd.app.middleware.route_policy import requires_full_key
from topicd.app.schemas.jobs import JobAccepted
from topicd.app.uploads import IdempotencyKey, require_queue_capacity, set_job_location
from topicd.core.jobs.submission import LabelingRequest, require_language_model

router = APIRouter(tags=["Models"])


class LanguageModelResponse(BaseModel):
    model: str | None = Field(description="TOPICD_LLM_MODEL, or null if none is configured.", examples=["qwen3:8b"])
    host: str | None = Field(description="The host that receives the prompts.", examples=["localhost"])


@router.get("/language-model", operation_id="get_language_model")
@requires_full_key
def get_language_model(services: WithServices) -> LanguageModelResponse:
    """The language model that a labelling job would use. This sends nothing to it."""
    settings = services.resources.settings
    if not (settings.llm_url and settings.llm_model):
        return LanguageModelResponse(model=None, host=None)
    return LanguageModelResponse(model=settings.llm_model, host=settings.llm_url.host)


@router.post(
    "/models/{model_id}/labelings",
    operation_id="label_topics",
    status_code=202,
    dependencies=[Depends(require_queue_capacity)],
)
@requires_full_key
def label_topics(
    services: WithServices, model_id: ModelPath, response: Response, idempotency_key: IdempotencyKey = None
) -> JobAccepted:
    """Have the operator's language model write labels and descriptions, as a job. Users' own take precedence.

    Each topic's top words and excerpts of its documents are sent. A 409 `no_language_model` if none is configured.
    """
    services.models.get_row(model_id)  # An unknown model is a 404 on every deployment.
    require_language_model(services.resources.settings)
    return set_job_location(response, services.jobs.submit_job(LabelingRequest(model_id, idempotency_key)))


@router.delete("/models/{model_id}/labelings", operation_id="delete_labelings", status_code=204)
@requires_full_key
def delete_labelings(services: WithServices, model_id: ModelPath) -> None:
    """Delete the language model's labels and descriptions, which restores the automatic ones. Users' own remain."""
    services.models.delete_llm_texts(model_id)
