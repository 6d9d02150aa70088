"""The arguments of `tieng` and of run.sh. The work is in tieng.commands."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tieng import __version__
from tieng.console import run_command
from tieng.cores import CORES
from tieng.errors import unknown_name

MODEL_HELP = "a folder, a Hugging Face id, or a short name: starter, gipformer, vietasr, hynt-30m"
STAGES_HELP = "stages: {}. Settings for --set are listed in docs/stages.md."


class _Parser(argparse.ArgumentParser):
    """Suggests the nearest flag, and never takes an abbreviation for one."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if self._subparsers is None:
            for word in args[: args.index("--")] if "--" in args else args:
                flag = word.partition("=")[0]
                if flag.startswith("--") and flag not in self._option_string_actions:
                    self.exit(2, f"error: {unknown_name('flag', flag, self._option_string_actions)}\n")
        return super().parse_known_args(args, namespace)


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if arguments[:1] == ["run"] and len(arguments) > 1:  # run.sh passes its list of stages first
        stages = arguments[1].split()
        given = _recipe_parser(stages).parse_args(arguments[2:])
        given.command, given.stages = "run", stages
    else:
        given = _parser().parse_args(arguments)
    from tieng import commands

    return run_command(lambda: getattr(commands, given.command.replace("-", "_"))(given))


def _recipe_parser(stages: Sequence[str]) -> argparse.ArgumentParser:
    parser = _Parser(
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
    add("--init", metavar="MODEL", help=f"fine-tune this model: {MODEL_HELP}")
    add("--retrain", action="store_true", help="discard earlier training")
    add("--nj", metavar="N", type=count, default=min(CORES, 16), help="processes for features and decoding")
    add("--gpus", metavar="N", type=int, default=1, help="training processes, one per GPU; 0 uses the CPU")
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler for features and decoding")
    data = parser.add_argument_group("data (each may be repeated; layouts are recognised)")
    for flag, text in {
        "--train": "transcribed speech",
        "--dev": "speech to tune on (split off --train if not given)",
        "--test": "speech to decode, with or without labels; NAME=PATH names the set",
        "--lm-text": "written Vietnamese for the language model",
        "--emotion-train": "speech with emotion labels",
        "--noise": "noise recordings for augmentation",
        "--rir": "room impulse responses for augmentation",
    }.items():
        data.add_argument(flag, metavar="PATH", action="append", default=[], help=text)
    return parser


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="tieng", description="Vietnamese speech recognition and speech emotion.")
    parser.add_argument("--version", action="version", version=f"tieng {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str) -> Any:
        return commands.add_parser(name, help=text, description=text).add_argument

    add = command("transcribe", "turn recordings into text")
    add("audio", nargs="+", type=Path, metavar="AUDIO_OR_FOLDER")
    add("--model", help=f"{MODEL_HELP} (default: gipformer, downloaded once)")
    add("--format", choices=("txt", "tsv", "ctm", "json", "srt"), default="txt")
    add("--output", metavar="FILE", type=Path, help="instead of standard output")
    add("--lm", metavar="FILE", type=Path, help="a KenLM model for the search, instead of the model's own")
    add("--rescore-lm", metavar="FILE", type=Path, help="a larger KenLM model for the finished hypotheses")
    add("--hotwords", metavar="FILE", type=Path, help="names and phrases to favour, one a line")
    add("--channels", choices=("mix", "split"), default="mix", help="split reads each channel on its own")
    add(
        "--method",
        choices=("greedy", "beam", "rescore", "fusion"),
        help="default: fusion, the LM in the search",
    )
    add("--beam", metavar="N", type=count, help="hypotheses kept in the search")
    add("--lm-weight", metavar="X", type=float, help="default: as tuned on dev")
    add("--hotword-boost", metavar="X", type=float, help="the reward for each syllable of a hotword")
    add("--precision", choices=("int8", "float"), default="int8")
    add("--device", choices=("cpu", "cuda"), default="cpu")
    add("--threads", metavar="N", type=count, help="default: one per core")

    add = command("score", "SyER, ACC_SER and the VLSP 2025 score")
    add("reference", metavar="REF", type=Path, help="a label table, a submission or an STM file")
    add("hypothesis", metavar="HYP", type=Path, help="txt, tsv or ctm output")
    add("second", metavar="HYP2", type=Path, nargs="?", help="another system, for a paired test")
    add("--json", action="store_true")
    add("--report", metavar="FILE", type=Path, help="also write an HTML report")

    add = command("emotion-train", "add an emotion classifier to a model")
    add("--model", required=True, help=MODEL_HELP)
    add("--data", metavar="PATH", action="append", required=True, help="speech with emotion labels")
    add("--output", metavar="DIR", type=Path, required=True, help="the model with its classifier")
    add(
        "--map",
        metavar="NAME=CLASS",
        action="append",
        default=[],
        help="count an emotion as neutral or negative",
    )
    add(
        "--encoder",
        metavar="NAME",
        help="also use a Hugging Face audio encoder, such as openai/whisper-small",
    )
    add("--vectors", metavar="FILE", help="also use precomputed vectors, by utterance name")

    add = command("lm-train", "build a KenLM model for --lm from written text")
    add("text", nargs="+", type=Path, metavar="FILE_OR_FOLDER")
    add("--output", metavar="FILE", type=Path, required=True)
    add("--order", metavar="N", type=count, default=4)

    add = command("pack", "put CTM runs into the VLSP 2020 archive")
    add("--primary", metavar="CTM", type=Path, required=True)
    add("--contrastive", metavar="CTM", type=Path, action="append", default=[])
    add("--output", metavar="FILE", type=Path, required=True)
    add("--member-name", metavar="NAME", default="{role}.ctm", help="{role} is PRIMARY, CONTRASTIVE1, ...")

    add = command("validate", "check a submission before uploading it")
    add("file", metavar="FILE", type=Path)
    add("--audio", metavar="DIR", type=Path, help="the test files that it must cover")

    add = command("normalize", "written Vietnamese to the VLSP spelling, line by line")
    add("file", metavar="FILE", type=Path, nargs="?", default=Path("/dev/stdin"))
    add("--style", choices=("hoà", "hòa"), default="hoà", help="where tone marks go")

    command("init", "lay out run.sh and its folders")("folder", metavar="DIR", type=Path)
    return parser


if __name__ == "__main__":
    sys.exit(main())
