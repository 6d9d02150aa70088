"""How the encoder's frames relate to the filter bank's."""

SUBSAMPLING = 4  # filter bank frames in one of the encoder's


def encoder_frames(frames: int) -> int:
    """How many frames the encoder gives for so many frames of filter banks."""
    return ((frames - 7) // 2 + 1) // 2
