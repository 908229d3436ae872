"""A caller's mistakes. Each has a stable `code` and a message that names the cause."""


class StentorError(ValueError):
    code = "bad_input"


class AudioError(StentorError):
    code = "bad_audio"


class DifferentSpeakerError(StentorError):
    code = "different_speaker"


class OptionsError(StentorError):
    code = "bad_options"


class GrammarError(StentorError):
    code = "bad_grammar"


class ModelError(StentorError):
    code = "bad_model"


class ManifestError(StentorError):
    code = "bad_manifest"


class NotFoundError(StentorError):
    code = "not_found"


class LimitError(StentorError):
    code = "over_limit"
