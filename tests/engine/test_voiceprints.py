"""The scoring rule, on made-up tower outputs. tests/models/test_voice.py has the built-in model on real speech."""

from types import SimpleNamespace

import numpy as np
import pytest

from stentor.engine.decoder.hypothesis import Hypothesis, Segment, Voice
from stentor.engine.errors import AudioError, ModelError
from stentor.engine.neural.speaker_space import CONDITIONS, LIKENESSES, LINE, Pooling
from stentor.engine.neural.style_head import StyleHead
from stentor.engine.neural.towers import ROW_WIDTH, STACK, TIMBRE
from stentor.engine.neural.voiceprints import EXTRA_STRANGERS, Voiceprints

STYLES, WIDTH = 2, 64
VOICES = np.linalg.qr(np.random.default_rng(0).normal(size=(WIDTH, WIDTH)))[0].astype(np.float32)
ANGER = VOICES[-1]
TELEPHONE = np.where(np.arange(TIMBRE) > 50, -16, -9)


def weights_of(slopes=(), intercepts=()):
    """A calibration on the joint closeness alone."""
    calibration = np.zeros((LIKENESSES, CONDITIONS), np.float32)
    calibration[0, : len(slopes)], calibration[-1, : len(intercepts)] = slopes, intercepts
    return calibration


def speaker_model(weights=b"weights", **changes):
    """Its towers pass on what they are given, so a clip is its own frames."""
    style = SimpleNamespace(outputs=STYLES, tensors={})
    speaker = SimpleNamespace(outputs=WIDTH, tensors={"head": np.frombuffer(weights, np.uint8)})
    towers = SimpleNamespace(words=style, style=style, speaker=speaker, frames=lambda clip: clip)
    tensors = {
        "offsets": np.pad(np.stack((0 * ANGER, 0.8 * ANGER)), ((0, STYLES), (0, TIMBRE))),
        "whitening": np.eye(WIDTH, dtype=np.float32),
        "timbre_whitening": np.eye(TIMBRE, dtype=np.float32),
        "cohort": np.zeros((0, WIDTH + TIMBRE), np.float32),
        "calibration": weights_of([10, 0, -1, -1], [-6, 0, 0, 0, -10, -10]),
        "turn_calibration": weights_of([10], [-6]),
        "crowd_weights": np.zeros(3, np.float32),
        "timbre_weight": np.array([0.9], np.float32),
        "row_shares": np.array([0, 1, 0], np.float32),
        "damping": np.zeros(1, np.float32),
        "stranger_odds": np.ones(1, np.float32),
        "usual_calm": np.array([15, 0], np.float32),
    }
    return Voiceprints(towers, tensors | changes)


def frames(vector, steps=100, angry=False, speech=True, timbre=0):
    rows = np.zeros(steps, [("speech", "f4"), ("voice", "f4", (STYLES + WIDTH,)), ("rows", "f4", (STACK, ROW_WIDTH))])
    rows["speech"], rows["voice"][:, int(angry)] = 5 if speech else -1, 20
    rows["voice"][:, STYLES:], rows["rows"][..., :TIMBRE] = vector, timbre
    return rows


def mean_of(vector, **how):
    return speaker_model().pooling.pooled(frames(vector, 1, **how))[0]


def compare(model, vectors, rows):
    scorer = model.scorer([model.voiceprint([frames(vector)]) for vector in vectors])
    channels = np.where(rows["speech"] > 0, 0, -1)
    return scorer.compare(Hypothesis(Segment(0, rows), channels + 1, channels))


def test_names_the_speaker_and_not_a_stranger():
    scores, confidence = compare(speaker_model(), VOICES[:5], frames(VOICES[3]))
    assert scores.argmax() == 3
    assert confidence > 0.99
    assert compare(speaker_model(), VOICES[:5], frames(VOICES[7]))[1] < 0.01


def test_confidence_is_the_posterior_of_the_scores():
    model = speaker_model(stranger_odds=np.array([3], np.float32))
    scores, confidence = compare(model, VOICES[:4], frames(VOICES[0] + 0.95 * VOICES[1] + 1.5 * VOICES[9]))
    assert confidence == pytest.approx(
        np.exp(scores.max()) / (np.exp(scores).sum() + (4 + EXTRA_STRANGERS) * 3), rel=1e-4
    )


def test_two_enrolments_of_one_voice_share_the_confidence():
    assert compare(speaker_model(), VOICES[[0, 0, 0]], frames(VOICES[0]))[1] == pytest.approx(1 / 3, abs=0.01)


@pytest.mark.parametrize("enrolled", [1, 10, 1000])
def test_a_larger_roster_names_no_more_strangers(enrolled):
    rng, model = np.random.default_rng(enrolled), speaker_model()
    scorer = model.scorer([model.voiceprint([frames(vector, 40)]) for vector in rng.normal(size=(enrolled, WIDTH))])
    means = [mean_of(vector) for vector in rng.normal(size=(300, WIDTH))]
    assert np.mean([scorer.score(mean, 2)[1] >= 0.5 for mean in means]) < 0.02


def test_the_heard_style_is_taken_out_of_the_voice():
    shouted = 0.6 * VOICES[0] + 0.8 * ANGER
    lookalike = 0.6 * VOICES[1] + 0.8 * ANGER
    assert compare(speaker_model(), [VOICES[0], lookalike], frames(shouted, angry=True))[0].argmax() == 0
    assert compare(speaker_model(), [VOICES[0], lookalike], frames(shouted))[0].argmax() == 1


def test_timbre_tells_apart_voices_that_the_tower_confuses():
    model = speaker_model()
    scorer = model.scorer([model.voiceprint([frames(VOICES[0], timbre=timbre)]) for timbre in VOICES[:3]])
    scores, confidence = scorer.score(mean_of(VOICES[0], timbre=VOICES[2]), 2)
    assert scores.argmax() == 2
    assert confidence > 0.99


def test_a_likeness_counts_for_less_in_a_common_voice():
    model = speaker_model(cohort=np.pad(VOICES[[0] * 5], ((0, 0), (0, TIMBRE))))
    common, rare = (compare(model, [voice], frames(voice))[0][0] for voice in VOICES[:2])
    assert common < rare - 10


@pytest.mark.parametrize(("marred", "cost"), [(TELEPHONE, 3), (-6, 2)])
def test_a_likeness_counts_for_less_when_both_sides_are_narrow_or_noisy(marred, cost):
    model = speaker_model(calibration=weights_of(intercepts=[0, 0, 0, 0, 0, 0, -3, -2]))
    scorer = model.scorer([model.voiceprint([frames(VOICES[0], timbre=timbre)]) for timbre in (-9, marred)])
    scores = [scorer.score(mean_of(VOICES[0], timbre=timbre), 2)[0] for timbre in (-9, marred)]
    assert np.array(scores) == pytest.approx(np.array([[0, 0], [0, -cost]]))


def test_a_line_on_either_side_is_compared_in_its_own_band():
    bands, tensors = LINE.stop - LINE.start, speaker_model().tensors
    narrow = tensors | {
        "offsets": tensors["offsets"][:, : WIDTH + bands],
        "cohort": tensors["cohort"][:, : WIDTH + bands],
        "timbre_whitening": np.eye(bands, dtype=np.float32),
        "calibration": weights_of(intercepts=[1]),
    }
    model = speaker_model(calibration=weights_of(intercepts=[2]), **{f"narrow.{name}": t for name, t in narrow.items()})
    microphone, line = (frames(VOICES[0], timbre=timbre) for timbre in (-9, TELEPHONE))
    scorer = model.scorer([model.voiceprint(clips) for clips in ([microphone], [line], [microphone, line])])
    assert scorer.score(mean_of(VOICES[0], timbre=-9), 2)[0] == pytest.approx([2, 1, 2])
    assert scorer.score(mean_of(VOICES[0], timbre=TELEPHONE), 2)[0] == pytest.approx([1, 1, 1])


def test_a_likeness_that_all_the_candidates_share_counts_for_less():
    def score(others):
        model = speaker_model(crowd_weights=np.array([-10, -10, 0], np.float32))
        return compare(model, [VOICES[0] + VOICES[9], *others], frames(VOICES[0] + VOICES[9]))[0][0]

    assert score(VOICES[1:5] + VOICES[9]) < score(VOICES[1:5]) - 3
    assert score(VOICES[1:5]) == pytest.approx(score([]), abs=1e-3)


def test_a_rough_frame_hides_little_of_a_steady_ripple():
    ripple, harmonics = 0.2 * np.cos(1.5 * np.arange(TIMBRE)), 3 * np.cos(2.6 * np.arange(TIMBRE))
    rows = np.concatenate([frames(VOICES[0], 1, timbre=timbre) for timbre in (ripple, ripple + harmonics)])
    plain, damped = (np.corrcoef(p.pooled(rows)[0][-TIMBRE:], ripple)[0, 1] for p in (Pooling(damping=0), Pooling()))
    assert plain < 0.2 < 0.8 < damped


def test_a_voice_is_named_on_all_that_it_said_unless_the_utterance_is_another_persons():
    model = speaker_model()
    scorer = model.scorer([model.voiceprint([frames(vector)]) for vector in VOICES[:2]])

    def compared(vector):
        heard = Hypothesis(Segment(0, frames(vector)), np.ones(100, int), np.zeros(100, int))
        return scorer.compare(heard)[1], scorer.compare(heard, Voice(0, mean_of(VOICES[0]), 10))

    alone, (scores, confidence) = compared(VOICES[0] + 3 * VOICES[5])
    assert (alone < 0.5 < 0.99 < confidence, scores.argmax()) == (True, 0)
    assert compared(VOICES[1])[1][0].argmax() == 1


def test_a_calm_enrolment_is_its_speakers_baseline():
    model = speaker_model()
    scorer = model.scorer([model.voiceprint([frames(VOICES[0], angry=angry)]) for angry in (False, True)])
    assert scorer.baseline(0) == pytest.approx([3, 0])
    assert scorer.baseline(1) is None

    heard = Hypothesis(Segment(0, frames(VOICES[0])), np.ones(100, int), np.zeros(100, int))
    weight = np.eye(STYLES, STYLES + WIDTH)
    built_in, own = (StyleHead(("neutral", "angry"), (), w, np.array([0, 18])) for w in (weight, weight + 0.01))
    assert built_in.probabilities(heard)[1] < 0.5 < built_in.probabilities(heard, scorer.baseline(0))[1]
    assert own.probabilities(heard, scorer.baseline(0)) == pytest.approx(own.probabilities(heard))


def test_pauses_do_not_count():
    model, pause = speaker_model(), frames(VOICES[1], 500, speech=False)
    paused = np.concatenate((frames(VOICES[0]), pause))
    assert model.voiceprint([paused, pause]) == pytest.approx(model.voiceprint([frames(VOICES[0])]))
    assert compare(model, VOICES[:2], paused)[0] == pytest.approx(compare(model, VOICES[:2], frames(VOICES[0]))[0])


@pytest.mark.parametrize("rows", [frames(VOICES[0], 3), frames(VOICES[0], speech=False), frames(0, 0)])
def test_too_little_speech_is_unknown(rows):
    scores, confidence = compare(speaker_model(), VOICES[:2], rows)
    assert np.isfinite(scores).all()
    assert confidence == 0
    with pytest.raises(AudioError, match="seconds of speech"):
        speaker_model().voiceprint([rows])


def test_identity_follows_only_what_shapes_a_voiceprint():
    identity = speaker_model().identity
    assert speaker_model(stranger_odds=np.array([9], np.float32)).identity == identity
    assert speaker_model(b"retrained").identity != identity
    assert speaker_model(whitening=VOICES).identity == identity
    assert speaker_model(damping=np.ones(1, np.float32)).identity != identity


@pytest.mark.parametrize(
    "damage",
    [
        *(
            {name: wrong}
            for name in (
                "offsets",
                "cohort",
                "calibration",
                "turn_calibration",
                "crowd_weights",
                "row_shares",
                "damping",
            )
            for wrong in (VOICES[0], VOICES)
        ),
        *({name: VOICES[1:]} for name in ("whitening", "timbre_whitening", "usual_calm")),
        *({name: np.zeros(())} for name in ("whitening", "timbre_whitening", "usual_calm")),
        *({name: np.zeros(size)} for name, size in (("stranger_odds", 1), ("row_shares", STACK))),
    ],
)
def test_refuses_tensors_that_do_not_fit(damage):
    with pytest.raises(ModelError):
        speaker_model(**damage)
