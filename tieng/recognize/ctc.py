"""The back end for wav2vec 2.0 and other CTC checkpoints of Transformers, decoded greedily."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from tieng.audio.load import SAMPLE_RATE, lift_quiet
from tieng.audio.speech import holds_speech, speech_probabilities
from tieng.recognize.encoding import Work
from tieng.recognize.outside import loading, segment_of, spelled
from tieng.recognize.recognizer import LoadOptions, Recognizer
from tieng.transcript import Segment, Word


@dataclass(frozen=True, kw_only=True)
class Ctc(Recognizer):
    model: Any
    extractor: Any
    tokenizer: Any

    @classmethod
    def open(cls, folder: Path, given: LoadOptions) -> Self:
        with loading(folder, given):
            from transformers import AutoFeatureExtractor, AutoModelForCTC, AutoTokenizer

            extractor, tokenizer, model = (
                kind.from_pretrained(folder, trust_remote_code=False)
                for kind in (AutoFeatureExtractor, AutoTokenizer, AutoModelForCTC)
            )
            model = model.float().to(given.device).eval()
        return cls(
            folder=folder,
            detector=speech_probabilities,
            model=model,
            extractor=extractor,
            tokenizer=tokenizer,
        )

    def recognize(self, works: Iterable[Work]) -> Iterator[Segment | Work]:
        for work in works:
            if not (piece := work.piece):
                yield work
            else:
                yield segment_of(
                    piece, spelled(self._words(piece.samples)) if holds_speech(piece.samples) else []
                )

    def _words(self, samples: np.ndarray) -> list[Word]:
        import torch

        inputs = self.extractor(lift_quiet(samples), sampling_rate=SAMPLE_RATE, return_tensors="pt")
        with torch.inference_mode():
            best = self.model(**inputs.to(self.model.device)).logits[0].softmax(1).cpu().max(1)
        step = len(samples) / SAMPLE_RATE / len(best.indices)
        found = self.tokenizer.decode(best.indices.tolist(), output_word_offsets=True).word_offsets
        spans = ((word["word"], int(word["start_offset"]), int(word["end_offset"])) for word in found)
        return [
            Word(text, start * step, end * step, float(best.values[start:end].min()))
            for text, start, end in spans
        ]
