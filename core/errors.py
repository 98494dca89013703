"""Errors that are specific to the service."""

from topicd.models.errors import Remedy, TopicdError

_REMEDY_MESSAGES = {
    Remedy.ALLOW_ENCODER: "To allow it, add it to TOPICD_ENCODERS.",
    Remedy.SET_ENCODER_DIRECTORY: "Then start topicd with TOPICD_ENCODER_DIR=DIR.",
    Remedy.DISABLE_GPU: "To use the CPU, start topicd with an empty CUDA_VISIBLE_DEVICES.",
    Remedy.EXPORT_MODEL: "Export it again from /models/{id}/exports/model.zip.",
    Remedy.RAISE_UPLOAD_LIMIT: "To accept it, raise TOPICD_MAX_UPLOAD_MB.",
}


class ConflictError(TopicdError):
    """The request is valid, but conflicts with the stored state."""


class QueueFullError(TopicdError):
    """The job queue is at its limit. The same request may succeed later."""


def format_detail(error: TopicdError) -> str:
    """Return the message for the user: `error.detail`, and the setting or route that its remedy refers to."""
    return f"{error.detail} {_REMEDY_MESSAGES[error.remedy]}" if error.remedy else error.detail
