"""The settings of the emotion classifier. Importing them is quick."""

from dataclasses import dataclass

from tieng.ranges import within


@dataclass(frozen=True)
class EmotionOptions:
    """Which sources the classifier draws on, and how it is trained. None means: chosen for the data."""

    prosody: bool = True
    embeddings: bool = True
    words: bool = True
    encoder: str | None = None  # a Hugging Face audio encoder, by name or folder
    vectors: str | None = None  # an .npz file, or a folder of .npy files, by utterance name
    robust: bool | None = None  # give up accuracy on speech like the training set, to gain it on other speech
    calm: bool = True  # learn the bundled prosody of calm Vietnamese as neutral
    copies: int | None = within(None, 0, 20)  # perturbed copies of each clip
    folds: int = within(6, 2, 20)
    seed: int = within(0, 0, 2**31)

    def __post_init__(self) -> None:
        if not (self.prosody or self.embeddings or self.words or self.encoder or self.vectors):
            raise ValueError("one of prosody, embeddings, words, encoder and vectors must be on")
