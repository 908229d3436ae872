"""The one record in which a search keeps its settings and its place between calls."""

import numpy as np

from stentor.engine.decoder.endpointing import RULES

STATUS = np.dtype(
    [
        # Settings, with lengths in frames.
        ("beam", "f4"),
        ("trace_scale", "f4"),
        ("trace_filler_scale", "f4"),
        ("trace_limit", "f4"),
        ("trace_decay", "f4"),
        ("trace_prior", "f4"),
        ("trace_lag", "i4"),
        ("poll_every", "i4"),
        ("endpointing", "i4", (RULES,)),
        ("report_words", "i4"),
        ("report_after", "i4"),  # if not 0, report when the speech reaches this length, and each time that it doubles
        ("settle", "i4"),  # if not 0, report this long after the end of each keyword, and of the speech
        ("blank", "i4"),  # or -1
        ("delay", "i4"),  # if not 0, levels are known for this many frames beyond the scores
        ("second", "i4"),
        # Progress since the last endpoint.
        ("origin", "i8"),  # in frames of the stream; all others count from here
        ("frame", "i4"),
        ("pausing", "i4"),  # there has been speech, and the path or the levels now show none
        ("ended_early", "i4"),
        ("traced", "i4"),
        ("trace_frames", "f4"),  # a fading count of the frames in the trace's evidence
        ("active", "i4"),
        ("used", "i4"),
        ("collect_at", "i4"),
        ("best_state", "i4"),
        ("best_backpointer", "i4"),
        ("spotted", "i4"),  # the last such end that was reported
        ("signature", "i8"),
        ("offset", "f8"),  # what was subtracted from the scores to keep the best at 0
    ]
)
