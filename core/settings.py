"""The operator's settings, from `TOPICD_*` environment variables."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, HttpUrl, StringConstraints
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from topicd.models.options import DEFAULT_ENCODER, MULTILINGUAL_ENCODER


def _split_commas(value: object) -> object:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


CommaSeparated = Annotated[list[str], NoDecode, BeforeValidator(_split_commas)]
HeaderValue = Annotated[str, StringConstraints(strip_whitespace=True, pattern="^[ -~]*$")]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TOPICD_", env_ignore_empty=True, frozen=True)

    data_dir: Path = Path("topicd-data")
    database_url: str | None = None
    broker_url: str | None = None
    storage_url: str | None = None

    encoders: CommaSeparated = [DEFAULT_ENCODER, MULTILINGUAL_ENCODER]
    encoder_dir: Path | None = None

    api_keys: CommaSeparated = Field([], repr=False)
    api_keys_file: Path | None = None
    read_keys: CommaSeparated = Field([], repr=False)
    allowed_hosts: CommaSeparated = []

    llm_url: HttpUrl | None = Field(None, repr=False)
    llm_model: str | None = None
    llm_api_key: HeaderValue | None = Field(None, repr=False)
    llm_timeout_seconds: float = Field(120, gt=0)
    llm_max_tokens: int = Field(2048, ge=1)

    max_upload_mb: float = Field(2048, gt=0)
    max_unpacked_mb: float = Field(8192, gt=0)
    max_documents: int = Field(2_000_000, ge=1)
    max_document_characters: int = Field(5_000_000, ge=1)
    max_request_mb: float = Field(32, gt=0)
    max_queued_jobs: int = Field(1000, ge=1)

    lease_seconds: float = Field(10, ge=3)
    job_time_limit_seconds: float = Field(24 * 3600, gt=0)
    batch_part_seconds: float = Field(0.7, gt=0)
    model_cache_mb: int = Field(1024, ge=0)
    document_cache_mb: int = Field(4096, ge=0)
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"
    log_format: Literal["auto", "json", "text"] = "auto"

    @property
    def has_keys(self) -> bool:
        return bool(self.api_keys or self.api_keys_file or self.read_keys)

    def get_embedded_path(self, name: str) -> Path:
        """Return the path of `name` in the data directory, which is created with owner-only permissions."""
        self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.data_dir.resolve() / name
