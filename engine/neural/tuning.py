"""The settings that a phone model's file holds beside its weights."""

from pydantic import BaseModel, ConfigDict, Field


class Tuning(BaseModel):
    """What was chosen on validation speakers for one set of networks. Penalties are natural logarithms."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    beam: float = Field(default=16.0, gt=0, le=100)
    blank_penalty: float = 2.5
    filler_penalty: float = 3.0
    word_penalty: float = 2.0
    clear_speech: float = 1.5  # the speech logit that an utterance must pass
    matched_speech: float = 0.5  # the same, where its words are accepted
    onset_penalty: float = 1.0  # for leaving silence
    switch_penalty: float = 3.0  # for changing style, until the channels are trained
    style_weight: float = Field(default=0.2, gt=0)  # of style logits beside phone logits, until then too
    min_confidence: float = Field(default=0.15, ge=0, le=1)
    commands_confidence: float = Field(default=0.15, ge=0, le=1)  # the same for any sequence of the model's commands
    keyword_confidence: float = Field(default=0.6, ge=0, le=1)
    cried_keyword_confidence: float = Field(default=0.6, ge=0, le=1)
    keyword_bonus: float = Field(default=0.0, ge=0, le=100)
    beyond_doubt: float = Field(default=0.95, ge=0, le=1)  # a match this sure has no second pass
    second_beam: float = Field(default=26.0, gt=0, le=100)  # a search of doubtful speech alone can afford more
    first_pass_share: float = Field(default=0.35, ge=0, le=1)  # in the second pass's logits
