from topicd.app.client.progress import escape_control_characters
from topicd.models.errors import TopicdError

UNREACHABLE = "unreachable"


class ServiceError(TopicdError):
    """A request was rejected, the service was unreachable, or a job ended without a result."""

    def __init__(self, code: str, detail: str, status: int | None = None, job_id: str | None = None) -> None:
        super().__init__(code, detail)
        self.args = code, detail, status, job_id  # Needed to copy it or send it between processes.
        self.status = status
        self.job_id = job_id

    def __str__(self) -> str:
        return escape_control_characters(f"{self.detail} [{self.code}]")
