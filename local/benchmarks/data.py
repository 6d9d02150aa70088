"""Prepare plus features beside a plain Lhotse script. Each runs as a fresh program on the same cores.

Start-up is part of the figure: both import PyTorch in the parent and again in each job.
"""

import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

from local.benchmarks.harness import Row, alternate, corpus, row

JOBS = min(os.cpu_count() or 1, 2)
HOURS = 3
RECORDINGS = 4
RATE = 16000


def run_ours(source: Path, output: Path) -> None:
    from tieng.corpus.features import compute_features
    from tieng.corpus.prepare import prepare_set
    from tieng.executor import Executor

    with Executor(JOBS) as executor:
        prepare_set([str(source)], output / "data", role="train", emotion_names={}, executor=executor)
        compute_features(output / "data", output / "features", executor=executor, count_tokens=None)


def run_lhotse(source: Path, output: Path) -> None:
    """As a recipe of icefall's does it. It neither checks the files nor normalises the text."""
    import lhotse
    import torch

    torch.set_num_threads(1)
    if (source / "wav.scp").exists():
        recordings, supervisions, _ = lhotse.load_kaldi_data_dir(source, RATE, use_reco2dur=False)
        cuts = lhotse.CutSet.from_manifests(recordings, supervisions)
        cuts = cuts.trim_to_supervisions(keep_overlapping=False).to_eager()
    else:
        recordings = lhotse.RecordingSet.from_dir(source, "*.wav")
        supervisions = lhotse.SupervisionSet.from_segments(
            lhotse.SupervisionSegment(
                r.id, r.id, 0, r.duration, text=(source / f"{r.id}.txt").read_text("utf-8")
            )
            for r in recordings
        )
        cuts = lhotse.CutSet.from_manifests(recordings, supervisions)
    cuts.to_file(output / "data.jsonl.gz")
    cuts = cuts.compute_and_store_features(
        lhotse.Fbank(), output / "features", num_jobs=JOBS, storage_type=lhotse.LilcomChunkyWriter
    )
    cuts.to_file(output / "cuts.jsonl.gz")


def write_corpora(short: Path, long: Path) -> None:
    """The dev set over and over: as a VLSP 2020 folder, and joined into recordings with Kaldi segments."""
    import numpy as np
    import soundfile

    from tieng.audio.load import load_audio
    from tieng.formats.labels import read_labels

    dev = corpus("vi/dev")
    clips = [(load_audio(dev / label.name), label.text or "") for label in read_labels(dev / "labels.tsv")]
    clips *= round(HOURS * 3600 * RATE / RECORDINGS / sum(len(samples) for samples, _ in clips))
    tables = dict.fromkeys(("wav.scp", "segments", "text", "utt2spk"), "")
    short.mkdir()
    long.mkdir()
    for recording in range(RECORDINGS):
        soundfile.write(long / f"{recording}.wav", np.concatenate([samples for samples, _ in clips]), RATE)
        tables["wav.scp"] += f"{recording} {long / f'{recording}.wav'}\n"
        start = 0
        for number, (samples, text) in enumerate(clips):
            key = f"{recording}-{number:05}"
            soundfile.write(short / f"{key}.wav", samples, RATE)
            (short / f"{key}.txt").write_text(text, encoding="utf-8")
            tables["segments"] += f"{key} {recording} {start / RATE} {(start + len(samples)) / RATE}\n"
            tables["text"] += f"{key} {text}\n"
            tables["utt2spk"] += f"{key} {recording}\n"
            start += len(samples)
    for name, content in tables.items():
        (long / name).write_text(content, encoding="utf-8")


def _launch(contender: str, source: Path, output: Path) -> None:
    shutil.rmtree(output, ignore_errors=True)
    output.mkdir()
    command = [sys.executable, "-m", "local.benchmarks.data", contender, str(source), str(output)]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}  # what Lhotse advises for several jobs
    subprocess.run(command, cwd=Path(__file__).parents[2], env=one_thread, check=True, capture_output=True)


def rows(work: Path) -> list[Row]:
    from local.benchmarks import lm_text

    work = work.absolute()
    cases = {"short WAV files": work / "short", f"{RECORDINGS} long WAV files with segments": work / "long"}
    write_corpora(*cases.values())
    results = []
    for case, source in cases.items():
        ours, peer = alternate(*(partial(_launch, who, source, work / "out") for who in CONTENDERS), rounds=2)
        results.append(
            row(f"prepare + features, {HOURS} h in {case}, {JOBS} jobs, against Lhotse", ours, peer)
        )
    return results + lm_text.rows(work)


CONTENDERS = {"ours": run_ours, "lhotse": run_lhotse}

if __name__ == "__main__":
    CONTENDERS[sys.argv[1]](Path(sys.argv[2]), Path(sys.argv[3]))
