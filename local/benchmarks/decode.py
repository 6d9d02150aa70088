"""Whole commands from WAV files to text, beside sherpa-onnx at its best setting on a stock int8 export.

`default` is a stock export of the default model's shape: icefall's medium size with 2,000 units. Its weights
are random, and set to emit words at the rate of the test set; $STOCK_MODEL names a real one to use instead.
`own` is $MODEL (default: the starter) as we export it, against the stock export of the same weights.
$CASES, such as "default", chooses a part.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from tieng.cores import CORES
from tieng.decode.runtime import Networks
from tieng.model.folder import find_networks
from tieng.recognize.recognizer import Recognizer
from tieng.recognize.transducer import load_transducer

from .harness import Row, alternate, row
from .material import Clip, join_clips, model_under_test, read_clips, run, syer, syer_of, write_wavs
from .stock import export_default_shape, export_stock_of

LONG_SECONDS, GAP_SECONDS = 30, 0.3  # the peer fails above 40 s
# The peer's settings that are tried: processes, threads in each, files decoded together.
PEER_SETTINGS = ((CORES, 1, 1), (CORES, 1, 8), (1, CORES, 1), (1, CORES, 8))
type Setting = tuple[int, int, int]


def rows(work: Path) -> list[Row]:
    os.environ["XDG_CACHE_HOME"] = str(work / "cache")
    short = read_clips("vi/test")
    sets = {"short": short, "long": list(_long(short))}
    files = {name: write_wavs(clips, work / name) for name, clips in sets.items()}
    five_seconds = min(zip(short, files["short"], strict=True), key=lambda pair: abs(pair[0].seconds - 5))[1]
    results = []
    for case in os.environ.get("CASES", "default own").split():
        if case == "default":
            model = stock = Path(os.environ.get("STOCK_MODEL") or export_default_shape(short, work / case))
            results.append(
                row(
                    "default, first use",
                    alternate(partial(_ours, model, 1, [five_seconds]), rounds=1)[0],
                    None,
                )
            )
        else:
            model, stock = model_under_test(), export_stock_of(model_under_test(), work / case)
            results.append(_accuracy(stock, short))
        for name, clips in sets.items():
            results += _compare(f"{case}, {name} clips", model, stock, clips, files[name])
        peers = (partial(_peer, stock, (1, threads, 1), 1, [five_seconds]) for threads in {1, CORES})
        ours, *theirs = alternate(partial(_ours, model, 1, [five_seconds]), *peers, rounds=5)
        results += [row(f"{case}, one 5 s clip", ours, min(theirs)), *_cores_used(case, model, short)]
    return results


def _long(clips: Sequence[Clip]) -> Iterator[Clip]:
    group: list[Clip] = []
    for clip in clips:
        if group and sum(item.seconds + GAP_SECONDS for item in (*group, clip)) > LONG_SECONDS:
            yield join_clips(group, GAP_SECONDS)
            group = []
        group.append(clip)
    yield join_clips(group, GAP_SECONDS)


def _compare(
    case: str, model: Path, stock: Path, clips: Sequence[Clip], files: Sequence[Path]
) -> Iterator[Row]:
    seconds = sum(clip.seconds for clip in clips)
    pilots = alternate(
        *(partial(_peer, stock, setting, 1, files[::3]) for setting in PEER_SETTINGS), rounds=1
    )
    best = min(zip(pilots, PEER_SETTINGS, strict=True))[1]
    for search, beam in (("greedy", 1), ("beam 4", 4)):
        texts: dict[str, list[str]] = {}
        ours, theirs = alternate(
            partial(_keep, texts, "ours", partial(_ours, model, beam, files)),
            partial(_keep, texts, "peer", partial(_peer, stock, best, beam, files)),
        )
        yield row(
            f"{case}, {search}",
            ours,
            theirs,
            real_time=seconds / ours,
            syer=syer(clips, texts["ours"]),
            peer_syer=syer(clips, texts["peer"]),
            words_a_second=sum(len(text.split()) for text in texts["ours"]) / seconds,
            peer_setting="x".join(map(str, best)),
        )


def _keep(texts: dict[str, list[str]], name: str, command: Callable[[], list[str]]) -> None:
    texts[name] = command()


def _ours(model: Path, beam: int, files: Sequence[Path]) -> list[str]:
    search = ("--method", "greedy") if beam == 1 else ("--beam", beam)
    lines = run("tieng", "transcribe", "--model", model, *search, *files).splitlines()
    return [line.partition("\t")[2] for line in lines]


def _peer(model: Path, setting: Setting, beam: int, files: Sequence[Path]) -> list[str]:
    processes, threads, together = setting
    ordered = sorted(files, key=lambda path: -path.stat().st_size)  # the least padding, and equal shares
    command: list[str | Path] = [
        sys.executable,
        "-P",
        Path(__file__).with_name("sherpa.py"),
        model,
        *map(str, (threads, beam, together)),
    ]
    running = [
        subprocess.Popen([*command, *ordered[share::processes]], stdout=subprocess.PIPE, text=True)
        for share in range(processes)
    ]
    texts = dict(line.split("\t") for process in running for line in process.communicate()[0].splitlines())
    return [texts[str(path)] for path in files]


def _accuracy(stock: Path, clips: Sequence[Clip]) -> Row:
    rates = []
    for prepare in (True, False):
        networks = Networks(*find_networks(stock, "int8"), prepare=prepare)
        rates.append(syer_of(replace(load_transducer(stock, method="greedy"), networks=networks), clips))
    return row("own weights exported the stock way: prepared, and as they are", rates[0], rates[1], "% SyER")


def _cores_used(case: str, model: Path, clips: Sequence[Clip]) -> Iterator[Row]:
    """The peer here is our own recogniser on one thread."""
    recognizers = [Recognizer.load(model, threads=threads) for threads in (CORES, 1)]
    some = list(clips[::4])
    for name, inputs in {"transcribe in a loop": some, "one long file": [join_clips(some * 3, 0.5)]}.items():

        def transcribe(recognizer: Recognizer, inputs: Sequence[Clip] = inputs) -> None:
            for clip in inputs:
                recognizer.transcribe(clip.samples)

        ours, single = alternate(*(partial(transcribe, recognizer) for recognizer in recognizers))
        used = time.process_time()
        [seconds] = alternate(partial(transcribe, recognizers[0]), rounds=1)
        yield row(
            f"{case}, {name}, beside one thread", ours, single, cores=(time.process_time() - used) / seconds
        )
