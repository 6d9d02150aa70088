"""Numbers that are part of the Zipformer's definition, which training and the ONNX graph share."""

from typing import NamedTuple

SWOOSH_SLOPE = 0.08
# Frames further apart than this (40 s at the highest rate) share one position embedding.
MAX_OFFSET = 2000
HIDDEN_SCORE = -1000.0  # the attention score of padding
LOUDNESS_EXPONENT = 0.3  # of power, where an utterance's mean spectrum is taken out
# The shapes give only the product of this and the number of heads; icefall's recipes never change it.
USUAL_POSITION_HEAD_DIM = 4


class Swoosh(NamedTuple):
    """softplus(x - shift) - 0.08 x - offset. The layer before takes `shift` off its bias."""

    shift: float
    offset: float

    @property
    def constant(self) -> float:
        """What is left to subtract, as a function of the shifted input."""
        return SWOOSH_SLOPE * self.shift + self.offset


LEFT, RIGHT = Swoosh(4.0, 0.035), Swoosh(1.0, 0.313261687)
