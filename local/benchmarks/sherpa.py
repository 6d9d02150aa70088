"""The peer's command: python sherpa.py MODEL THREADS BEAM TOGETHER WAV... prints each transcript."""

import sys
import wave
from itertools import batched

import numpy as np
import sherpa_onnx


def main(model: str, threads: str, beam: str, together: str, *files: str) -> None:
    recognizer = sherpa_onnx.OfflineRecognizer.from_transducer(
        *(
            f"{model}/{name}"
            for name in ("encoder.int8.onnx", "decoder.onnx", "joiner.int8.onnx", "tokens.txt")
        ),
        num_threads=int(threads),
        decoding_method="greedy_search" if beam == "1" else "modified_beam_search",
        max_active_paths=int(beam),
    )
    for group in batched(files, int(together), strict=False):
        streams = [recognizer.create_stream() for _ in group]
        for stream, path in zip(streams, group, strict=True):
            with wave.open(path) as audio:
                samples = np.frombuffer(audio.readframes(audio.getnframes()), np.int16)
                stream.accept_waveform(audio.getframerate(), samples / np.float32(32768))
        recognizer.decode_streams(streams)
        for stream, path in zip(streams, group, strict=True):
            print(path, stream.result.text, sep="\t")


if __name__ == "__main__":
    main(*sys.argv[1:])
