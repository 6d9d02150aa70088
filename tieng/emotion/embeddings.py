"""Sequences of frames pooled into vectors of one size."""

from collections.abc import Sequence

import numpy as np

from tieng.audio.fbank import MEL_BINS


def pool(layer: np.ndarray, speech: np.ndarray) -> np.ndarray:
    """The mean and spread of a (T, C) layer over the speech, which is a mask at any frame rate."""
    if not len(layer):
        return np.full(2 * layer.shape[1], np.nan, np.float32)
    if len(speech):
        spoken = speech[((np.arange(len(layer)) + 0.5) * len(speech) / len(layer)).astype(int)]
        layer = layer[spoken] if spoken.any() else layer
    mean = layer.mean(0, dtype=np.float32)
    centred = layer - mean
    return np.concatenate([mean, np.sqrt(np.einsum("tc,tc->c", centred, centred) / len(layer))])


def pool_layers(layers: Sequence[np.ndarray], speech: np.ndarray) -> np.ndarray:
    return np.concatenate([pool(layer, speech) for layer in layers])


def pool_depths(layers: Sequence[np.ndarray], depths: int = 3) -> np.ndarray:
    """For deep encoders of one width: the layers' means, averaged within a few ranges of depth."""
    pooled = np.stack([layer.mean(0) for layer in layers])
    return np.concatenate([part.mean(0) for part in np.array_split(pooled, min(depths, len(layers)))])


def timbre(features: np.ndarray, speech: np.ndarray) -> np.ndarray:
    """The long-term spectrum without its level, which tells voices and microphones apart."""
    if not speech.any():
        return np.zeros(MEL_BINS, np.float32)
    spectrum = features[speech].mean(0)
    return spectrum - spectrum.mean()
