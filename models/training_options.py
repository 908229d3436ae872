"""The choices that training offers."""

from typing import Annotated, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from stentor.engine.features.cepstra import FeatureSetName

Method = Literal["n-channel", "neutral", "multi-style", "per-style", "stress-directed"]
METHODS: tuple[str, ...] = get_args(Method)
Design = Literal["tri-partition", "mono-partition", "untargeted"]

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class TrainingOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    rate: Literal[8000, 16000] = Field(8000, description="The model's sample rate. Any audio is resampled to it.")
    styles: tuple[Name, ...] | None = Field(None, min_length=1, description="Train on these styles. Default: all.")
    speakers: tuple[Name, ...] | None = Field(None, min_length=1, description="Train on these speakers. Default: all.")
    method: Method = Field("n-channel", description="The N-channel HMM, or another of the papers' systems.")
    classifier: Design = Field("mono-partition", description="What names the style for `stress-directed`.")
    channel: Name = Field("style", description="The manifest's field whose values are the channels.")
    features: FeatureSetName = Field("full", description="With pitch, also Teager energy, or the 1999 paper's.")
    states: int | None = Field(None, ge=1, le=200, description="For each word. Default: follows its length.")
    mixtures: int | None = Field(None, ge=1, le=32, description="Gaussians a state. Default: follows the data.")
    phase: Literal["best", "2", "3"] = Field("best", description="Default: words by phase 3, styles by phase 2.")
    neutral: Name = Field("neutral", description="The style of unstressed speech.")
    stressed: tuple[Name, ...] | None = Field(None, description="Styles that count as stress. Default: all others.")

    @model_validator(mode="after")
    def _classifier_has_a_use(self) -> Self:
        if "classifier" in self.model_fields_set and self.method != "stress-directed":
            raise ValueError("`classifier` is for the method `stress-directed`")
        return self
