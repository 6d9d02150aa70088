"""The settings of the model and of training. Importing them does not import PyTorch."""

from dataclasses import dataclass
from typing import Literal

from tieng.ranges import within


@dataclass(frozen=True)
class Architecture:
    """A Zipformer transducer. Tuples have one entry per stack. The defaults are icefall's medium model."""

    front_channels: tuple[int, ...] = within((8, 32, 128), 1, 1024)
    downsampling: tuple[int, ...] = within((1, 2, 4, 8, 4, 2), 1, 16)
    layers: tuple[int, ...] = within((2, 2, 3, 4, 3, 2), 1, 32)
    dim: tuple[int, ...] = within((192, 256, 384, 512, 384, 256), 8, 4096)
    feedforward: tuple[int, ...] = within((512, 768, 1024, 1536, 1024, 768), 8, 16384)
    heads: tuple[int, ...] = within((4, 4, 4, 8, 4, 4), 1, 64)
    kernel: tuple[int, ...] = within((31, 31, 15, 15, 15, 31), 1, 127)
    query_dim: int = within(32, 1, 256)
    value_dim: int = within(12, 1, 256)
    position_head_dim: int = within(4, 1, 64)
    position_dim: int = within(48, 2, 512)
    decoder_dim: int = within(512, 4, 4096)
    joiner_dim: int = within(512, 4, 4096)
    context: int = within(2, 1, 8)
    ctc: bool = True
    normalise: bool = False  # take each utterance's mean spectrum out of its features; icefall does not

    def __post_init__(self) -> None:
        stacks = (self.downsampling, self.layers, self.dim, self.feedforward, self.heads, self.kernel)
        if len({len(entries) for entries in stacks}) != 1 or not self.layers:
            raise ValueError(
                "downsampling, layers, dim, feedforward, heads and kernel need one entry a stack"
            )
        if len(self.front_channels) != 3:
            raise ValueError("front_channels needs three entries")
        if any(kernel % 2 == 0 for kernel in self.kernel) or self.decoder_dim % 4 or self.position_dim % 2:
            raise ValueError("kernels must be odd, position_dim even, and decoder_dim a multiple of 4")


@dataclass(frozen=True)
class Augmentation:
    """Random changes to training features. The defaults change nothing."""

    tempo: float = within(0.0, 0, 0.4)  # largest relative change in speaking rate
    vocal_tract: float = within(0.0, 0, 0.4)  # largest relative shift of frequencies
    gain_db: float = within(0.0, 0, 40)  # largest change in level; a smooth equaliser adds a third of it
    contrast: float = within(0.0, 0, 0.6)  # largest relative change in the range from quiet to loud
    noise: float = within(0.0, 0, 1)  # share of utterances, as are reverb and telephone
    snr_db: tuple[float, ...] = within((5.0, 25.0), -20, 60)
    reverb: float = within(0.0, 0, 1)
    telephone: float = within(0.0, 0, 1)
    join: float = within(0.0, 0, 1)  # share of batches whose short utterances are joined in pairs
    time_mask: float = within(0.0, 0, 0.6)  # mean share of frames hidden
    frequency_mask: int = within(0, 0, 40)  # widest of two hidden bands, in bins

    def __post_init__(self) -> None:
        if len(self.snr_db) != 2 or self.snr_db[0] > self.snr_db[1]:
            raise ValueError("snr_db needs two entries, the lower first")


@dataclass(frozen=True)
class TrainOptions:
    """A budget in `minutes`, when given, is used instead of `epochs`. None means: chosen for the job."""

    epochs: float | None = within(None, 0.001, 10_000)
    minutes: float | None = within(None, 0.001, 1_000_000)
    batch_seconds: float | None = within(None, 1, 100_000)
    lr: float | None = within(None, 1e-6, 1)
    dropout: float = within(0.1, 0, 0.9)
    ctc_weight: float = within(0.5, 0, 10)
    prune_range: int = within(4, 2, 32)
    clean: bool | None = None
    seed: int = within(0, 0, 2**31)
    checkpoint_minutes: float = within(2.0, 0, 600)
    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["auto", "fp32", "bf16"] = "auto"
