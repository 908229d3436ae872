"""OpenAI's transcription call. Its fields that mean nothing here, such as `prompt`, are ignored."""

import base64
import io
import re
from typing import Annotated, Any

from fastapi import APIRouter, File, Request, Response, UploadFile
from pydantic import Field, WithJsonSchema

from stentor.engine import Options, Recognizer, Roster, speaker_model
from stentor.engine.errors import LimitError
from stentor.service import batch
from stentor.service.errors import RequestError
from stentor.service.rest.common import KEYED, OPENAI_PATH, PROBLEMS, OptionsForm
from stentor.service.rest.dependencies import RecognizersDep, SettingsDep, ThreadsDep
from stentor.service.rest.openai_answers import ResponseFormat, as_events, in_format
from stentor.service.rest.threads import Progress
from stentor.service.rest.uploads import REFERENCES_FIELD, FormRoute

router = APIRouter(tags=["other products' protocols"], dependencies=[KEYED], responses=PROBLEMS, route_class=FormRoute)

MOST_KNOWN_SPEAKERS = 4
MAX_REFERENCE_BYTES = 12 << 20  # OpenAI takes 10 seconds, which this holds as 96 kHz stereo floats
_THEIR_MODELS = re.compile(r"whisper-1|gpt-(.{1,40}-)?transcribe(-.*)?")


class TranscriptionForm(OptionsForm, extra="ignore"):
    file: UploadFile
    model: str = Field("", description="An installed model's name. OpenAI's own names mean the default model.")
    response_format: ResponseFormat = "json"
    stream: bool = False
    language: str = ""
    granularities: list[str] = Field([], alias="timestamp_granularities[]")
    keywords: list[str] = Field([], alias="keywords[]", description="Phrases to spot inside any speech.")
    names: list[str] = Field([], alias="known_speaker_names[]", description="Enrolled names, or the references'.")
    references: list[Annotated[UploadFile, WithJsonSchema({"type": "string"})]] = Field(
        [], alias=REFERENCES_FIELD, max_length=MOST_KNOWN_SPEAKERS
    )

    def parsed_options(self) -> Options:
        fields: dict[str, Any] = super().parsed_options().model_dump(exclude_unset=True)
        if self.model and not _THEIR_MODELS.fullmatch(self.model):
            fields["model"] = self.model
        if self.keywords:
            fields["keywords"] = self.keywords
        if self.names:
            fields["speakers"] = () if self.references else self.names
        return Options.parse(fields | {"trace": False})

    def recordings(self) -> dict[str, list[io.BytesIO]]:
        """The known speakers' audio. Only what the form itself holds is read: no URL is ever fetched."""
        if self.references and len(self.references) != len(self.names):
            raise RequestError("`known_speaker_references[]` needs one of `known_speaker_names[]` for each")
        recordings: dict[str, list[io.BytesIO]] = {}
        for name, reference in zip(self.names, self.references, strict=False):
            if (reference.size or 0) > MAX_REFERENCE_BYTES:
                raise LimitError(f"a speaker's reference is larger than the limit of {MAX_REFERENCE_BYTES} bytes")
            reference.file.seek(0)
            head, marker, content = reference.file.read().partition(b";base64,")
            try:
                if not (marker and head.startswith(b"data:")):
                    raise ValueError
                recordings.setdefault(name, []).append(io.BytesIO(base64.b64decode(content)))
            except ValueError:
                raise RequestError("a speaker's reference must be a data URL: `data:audio/wav;base64,...`") from None
        return recordings


@router.post(OPENAI_PATH, response_class=Response, responses={200: {"description": "As `response_format` asks."}})
async def transcribe(
    form: Annotated[TranscriptionForm, File()],
    request: Request,
    recognizers: RecognizersDep,
    threads: ThreadsDep,
    settings: SettingsDep,
) -> Response:
    """For OpenAI's clients. The text is a transcript, unless `options` hold phrases or a grammar."""
    asked = form.parsed_options()

    def work(progress: Progress) -> Response:
        options, warnings = recognizers.for_dictation(recognizers.resolved(asked))
        if form.response_format == "diarized_json" and "diarize" not in options.model_fields_set:
            options = options.replaced({"diarize": recognizers.models.get(options.model).diarizer() is not None})
        language = "english" if (options.model or settings.model) == "en" else form.language or "unknown"
        recognizer = recognizers.recognizer(options)
        if recordings := form.recordings():  # enrolled for this request alone
            roster = Roster.enrol(speaker_model(recognizer.model, options.speaker_method), recordings, force=True)
            recognizer = Recognizer(recognizer.model, recognizer.options, roster, turn=recognizer.configuration.turn)
        result = batch.recognize(recognizer, form.file.file, settings.max_seconds, progress)
        result["warnings"] += warnings
        if form.stream:
            return as_events(result, diarized=form.response_format == "diarized_json")
        return in_format(result, form.response_format, language, with_words="word" in form.granularities)

    return await threads.run(request, work)
