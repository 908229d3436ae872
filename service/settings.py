"""Everything that an operator can set. Each field is also the environment variable STENTOR_<FIELD>."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from platformdirs import user_data_path
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    HttpUrl,
    StringConstraints,
    ValidationError,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from stentor.engine.audio.files import HIGHEST_RATE, LOWEST_RATE
from stentor.engine.errors import OptionsError
from stentor.engine.options import describe

PREFIX = "STENTOR_"
MIB = 1 << 20
DATA_WITHOUT_HOME = Path("/var/lib/stentor")


def _default_data() -> Path:
    try:
        folder = user_data_path("stentor", appauthor=False)
        folder.exists()  # raises if HOME is someone else's
    except (RuntimeError, PermissionError):
        return DATA_WITHOUT_HOME
    return folder


def _split(value: object) -> object:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


def _web_address(text: str) -> str:
    return str(HttpUrl(text))


Key = Annotated[str, StringConstraints(min_length=16, pattern=r"^[!-+\--~]+$")]
Keys = Annotated[tuple[Key, ...], NoDecode, BeforeValidator(_split)]
Names = Annotated[tuple[Annotated[str, StringConstraints(to_lower=True)], ...], NoDecode, BeforeValidator(_split)]
WebAddress = Annotated[str, AfterValidator(_web_address)]
EventType = Literal["started", "final", "keyword", "alert", "error", "stopped", "file", "done"]
Count = Annotated[int, Field(gt=0)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: int = Field(8000, gt=0, lt=65536)
    workers: int = Field(1, ge=0, description="0: one for each core.")
    data: Path = Field(default_factory=_default_data)
    database_url: str | None = Field(None, repr=False)
    model: str = "en"
    stress: bool = True
    vosk_sample_rate: int = Field(8000, ge=LOWEST_RATE, le=HIGHEST_RATE)

    api_keys: Keys = Field((), repr=False)
    admin_keys: Keys = Field((), repr=False)
    allowed_hosts: Names = ()
    allowed_origins: Names = ()
    webhook: WebAddress | None = Field(None, repr=False)
    webhook_secret: Key | None = Field(None, repr=False)
    webhook_events: Annotated[tuple[EventType, ...], NoDecode, BeforeValidator(_split)] = ()
    twilio_webhook: WebAddress | None = Field(None, repr=False)
    twilio_webhook_secret: Key | None = Field(None, repr=False)

    max_streams: Count = 400
    max_transcriptions: Count = 16
    max_requests: Count = 64
    max_message_bytes: Count = 4 * MIB
    max_upload_bytes: Count = 512 * MIB
    max_seconds: Seconds = 2 * 3600
    max_jobs: Count = 1000
    max_job_bytes: Count = 4096 * MIB
    max_job_seconds: Seconds = 24 * 3600
    idle_seconds: Seconds = 60
    ping_seconds: Seconds = 20

    tick_seconds: float = Field(0.03, ge=0, le=1)
    drain_seconds: float = Field(2, ge=0, allow_inf_nan=False)
    job_lease_seconds: Seconds = 20
    job_keep_seconds: Seconds = 24 * 3600
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["auto", "json", "text"] = "auto"

    @field_validator("data")
    @classmethod
    def _absolute(cls, data: Path) -> Path:
        return data.expanduser().absolute()

    @field_validator("log_level", "log_format", mode="before")
    @classmethod
    def _any_case(cls, value: str) -> str:
        return value.lower()

    @classmethod
    def load(cls, **overrides: Any) -> Self:
        """The environment's settings, under those of `overrides` that are not None."""
        try:
            return cls(**{name: value for name, value in overrides.items() if value is not None})
        except ValidationError as error:
            raise OptionsError(describe(error, "settings")) from None

    @property
    def database_file(self) -> Path:
        return self.data / "stentor.db"

    @property
    def binding_file(self) -> Path:
        return self.data / "database.json"

    @property
    def jobs_folder(self) -> Path:
        return self.data / "jobs"

    @property
    def has_database(self) -> bool:
        """False until something has been stored, so that a reader need not create one."""
        return self.database_url is not None or self.database_file.exists() or self.binding_file.exists()

    def environment(self) -> dict[str, str]:
        """The variables from which another process loads these same settings."""
        return {
            PREFIX + name.upper(): ",".join(value) if isinstance(value, tuple) else str(value)
            for name, value in self
            if value is not None
        }
