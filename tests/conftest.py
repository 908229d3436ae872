from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

SPEECH = Path(__file__).parents[2] / "shared" / "speech"


@pytest.fixture(scope="session")
def speech():
    """The folder of real speech manifests."""
    if not SPEECH.is_dir():
        pytest.skip("needs real speech in ../shared/speech")
    return SPEECH


@pytest.fixture(scope="session")
def word_model():
    """Knows stentor.models.data.synthetic's WORDS in its four STYLES; `say("left go", "angry")` speaks to it."""
    from stentor.models import train
    from stentor.models.data.synthetic import synthetic_rows

    return train(synthetic_rows())


@pytest.fixture(scope="session")
def word_model_path(word_model, tmp_path_factory):
    from stentor.models import save

    path = tmp_path_factory.mktemp("models") / "words"
    save(word_model, path)
    return path
