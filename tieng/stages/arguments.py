"""The arguments of run.sh."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from tieng.console import MODEL_HELP, Parser, count
from tieng.cores import CORES

STAGES_HELP = "stages: {}. Settings for --set are listed in docs/stages.md."


def recipe_parser(stages: Sequence[str]) -> argparse.ArgumentParser:
    parser = Parser(
        prog="run.sh",
        description="From Vietnamese speech to a scored submission. With no flags, runs the demo.",
        epilog=STAGES_HELP.format(", ".join(f"{number} {name}" for number, name in enumerate(stages))),
    )
    add = parser.add_argument
    add("--recipe", metavar="NAME", help="demo, vlsp2025, vlsp2020_t1, vlsp2020_t2, starter, or a YAML file")
    add(
        "--exp",
        metavar="DIR",
        type=Path,
        help="the experiment folder, which remembers its flags (exp/RECIPE)",
    )
    add("--stage", metavar="STAGE", help="start at this stage, by number or name, and redo it")
    add("--stop-stage", metavar="STAGE", help="stop after this stage")
    add("--set", metavar="NAME=VALUE", action="append", default=[], help="change a setting: train.minutes=30")
    add("--init", metavar="MODEL", help=f"fine-tune this model, or without --train evaluate it: {MODEL_HELP}")
    add(
        "--teacher",
        metavar="MODEL",
        action="append",
        default=[],
        help="labels --unlabelled and cuts long recordings; several vote (default: --init)",
    )
    add("--retrain", action="store_true", help="discard earlier training")
    add("--nj", metavar="N", type=count, default=min(CORES, 16), help="processes for features and decoding")
    add("--gpus", metavar="N", type=int, help="training processes, one per GPU; 0 uses the CPU")
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler for features and decoding")
    data = parser.add_argument_group("data (each may be repeated; layouts are recognised)")
    for flag, text in {
        "--train": "transcribed speech",
        "--unlabelled": "speech for the teacher to label, or to check where it has a text",
        "--dev": "speech to tune on (split off --train if not given)",
        "--test": "speech to decode, with or without labels; NAME=PATH names the set",
        "--lm-text": "written Vietnamese for the language model",
        "--emotion-train": "speech with emotion labels",
        "--noise": "noise recordings for augmentation",
        "--rir": "room impulse responses for augmentation",
    }.items():
        data.add_argument(flag, metavar="PATH", action="append", default=[], help=text)
    return parser
