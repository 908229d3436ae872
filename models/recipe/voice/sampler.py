"""Which clips a tower trains on, how often, and as which voice."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor, nn

from stentor.models.recipe.data.pack import RATE, Clip
from stentor.models.recipe.voice.corpora import ACTED, CALM, STYLES, UNNAMED

ABSENT_STYLE = 0.03  # the prior of a style that a corpus lacks, against 1 for each that it has
WARPS = (0.0, -0.08, 0.08, -0.16, 0.16)  # log frequency ratios; each makes a new voice of a speaker
SECONDS_A_WARP = 7  # a speaker with little speech is drawn too seldom to be learnt as several voices


class Draw(NamedTuple):
    """Clips for one batch. Each field has one value a clip."""

    start: Tensor
    length: Tensor
    style: Tensor  # -1 where it is none of the six
    warp: Tensor  # its place in WARPS
    voice: Tensor  # speaker and warp as one class, negative where unknown
    log_prior: Tensor  # [clips, styles], of the clip's corpus
    calm: Tensor  # whether the clip is of a calm corpus


class Sampler(nn.Module):
    """Draws clips so that each corpus has its share, and within a corpus each style counts the same."""

    table: Tensor
    log_priors: Tensor
    odds: Tensor

    def __init__(self, clips: Sequence[Clip]) -> None:
        super().__init__()
        clips = [clip for clip in clips if clip.corpus in ACTED or clip.corpus in CALM]
        durations: Counter[tuple[str, str]] = Counter()
        for clip in clips:
            durations[clip.corpus, clip.speaker] += clip.length
        warps = {name: min(len(WARPS), 1 + length // (SECONDS_A_WARP * RATE)) for name, length in durations.items()}
        firsts = zip(warps, accumulate(warps.values(), initial=0), strict=False)
        voices = {name: -len(WARPS) if name[0] == UNNAMED else first for name, first in firsts}
        self.voices = sum(warps.values())

        styles = {name: n for n, name in enumerate(STYLES)}
        kinds = [(clip.corpus, styles.get(clip.style, -1)) for clip in clips]
        # A calm speaker counts for the root of their speech, so that the talkative do not crowd out the rest.
        weights = [1 if c.corpus in ACTED else c.length / durations[c.corpus, c.speaker] ** 0.5 for c in clips]
        sizes: dict[tuple[str, int], float] = defaultdict(float)
        for kind, weight in zip(kinds, weights, strict=True):
            sizes[kind] += weight
        kinds_in = Counter(corpus for corpus, _ in sizes)

        def odds(shares: Mapping[str, float]) -> list[float]:
            return [shares.get(k[0], 0) * w / sizes[k] / kinds_in[k[0]] for k, w in zip(kinds, weights, strict=True)]

        table = [
            (c.start, c.length, styles.get(c.style, -1), warps[c.corpus, c.speaker], voices[c.corpus, c.speaker])
            for c in clips
        ]
        priors = [[1 if (c.corpus, style) in sizes else ABSENT_STYLE for style in styles.values()] for c in clips]
        self.register_buffer("table", torch.tensor(table))
        self.register_buffer("log_priors", torch.tensor(priors).float().log().log_softmax(1))
        self.register_buffer("odds", torch.tensor([odds(ACTED), odds(CALM)]))

    def forward(self, *counts: int) -> Draw:
        """So many acted clips, then so many calm ones, and so on by turns."""
        chosen = torch.cat([self.odds[turn % 2].multinomial(n, True) for turn, n in enumerate(counts) if n])
        start, length, style, warps, first_voice = self.table[chosen].T
        warp = (torch.rand(len(chosen), device=chosen.device) * warps).long()
        return Draw(start, length, style, warp, first_voice + warp, self.log_priors[chosen], self.odds[1, chosen] > 0)
