"""The exception hierarchy. Each error has a stable code for programs, and a message with the cause and the fix."""

from enum import Enum, auto


class Remedy(Enum):
    """A fix that needs a setting or a route. This library knows neither, so its caller supplies the wording."""

    ALLOW_ENCODER = auto()
    SET_ENCODER_DIRECTORY = auto()
    DISABLE_GPU = auto()
    EXPORT_MODEL = auto()
    RAISE_UPLOAD_LIMIT = auto()


class TopicdError(Exception):
    """A failure that the user or the operator can act on."""

    def __init__(self, code: str, detail: str, remedy: Remedy | None = None) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail
        self.remedy = remedy


class InvalidInputError(TopicdError):
    """The request, its options or its file are invalid."""


class NotFoundError(TopicdError):
    """No such corpus, job, model, topic or word."""


class UnavailableError(TopicdError):
    """A dependency of the service is missing or damaged, such as the encoder or a model's files."""


def format_unknown_topic(topic: int, topic_count: int) -> str:
    return f"There is no topic {topic}. This model's topic ids are 0 to {topic_count - 1}."
