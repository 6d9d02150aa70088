"""The arguments of `tieng`. The work is in tieng.commands."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tieng import __version__
from tieng.console import MODEL_HELP, Parser, check_readable, count, input_file, run_command
from tieng.model.options import NEW_LM_SHARE

INPUTS = ("model", "lm", "rescore_lm", "data", "dev", "vectors", "text", "file")


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if arguments[:1] == ["run"] and len(arguments) > 1:  # run.sh passes its list of stages first
        from tieng.stages.arguments import recipe_parser

        stages = arguments[1].split()
        given = recipe_parser(stages).parse_args(arguments[2:])
        given.command, given.stages = "run", stages
    else:
        given = _parser().parse_args(arguments)
    from tieng import commands

    def command() -> int | None:
        for value in (getattr(given, name, None) for name in INPUTS if given.command != "run"):
            for path in filter(None, value if isinstance(value, list) else [value]):
                check_readable(path)
        return getattr(commands, given.command.replace("-", "_"))(given)

    return run_command(command)


def _parser() -> argparse.ArgumentParser:
    parser = Parser(prog="tieng", description="Vietnamese speech recognition and speech emotion.")
    parser.add_argument("--version", action="version", version=f"tieng {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str) -> Any:
        return commands.add_parser(name, help=text, description=text).add_argument

    add = command("transcribe", "turn recordings into text")
    add("audio", nargs="+", type=Path, metavar="AUDIO_OR_FOLDER", help="- is standard input")
    add("--model", help=f"{MODEL_HELP} (default: gipformer, downloaded once)")
    add("--format", choices=("txt", "tsv", "ctm", "json", "srt"), default="txt")
    add("--output", metavar="FILE", type=Path, help="the same command goes on where it was stopped")
    add("--lm", metavar="FILE", type=Path, help="a KenLM model of your domain, mixed with the model's own")
    add(
        "--lm-share",
        metavar="X",
        type=float,
        default=NEW_LM_SHARE,
        help="of --lm in that mixture; 1 is it alone",
    )
    add("--rescore-lm", metavar="FILE", type=Path, help="a larger KenLM model for the finished hypotheses")
    add("--hotwords", metavar="FILE", type=input_file, help="names and phrases to favour, one a line")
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

    add = command("label", "check, align or transcribe speech, to train on what can be trusted")
    add("--model", action="append", help=f"{MODEL_HELP}; several vote (default: gipformer)")
    add(
        "--data",
        metavar="PATH",
        action="append",
        required=True,
        help="clips or recordings, with or without text",
    )
    add(
        "--output",
        metavar="DIR",
        type=Path,
        required=True,
        help="a Kaldi data folder; the same command goes on",
    )
    add("--device", choices=("cpu", "cuda"), default="cpu")
    add("--nj", metavar="N", type=count, help="processes (default: one per core, or one on a GPU)")
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler")

    add = command("combine", "vote among several systems' results")
    add("hypotheses", metavar="HYP", type=input_file, nargs="*", help="txt, tsv, ctm or json output")
    add("--format", choices=("txt", "tsv", "ctm", "json"), default="txt")
    add("--output", metavar="FILE", type=Path)
    add(
        "--dev",
        metavar=("REF", "DEV_HYP"),
        type=input_file,
        nargs="+",
        default=[],
        help="fit the weights on a reference and each system's results for it, in the order of HYP",
    )

    add = command("score", "SyER, ACC_SER and the VLSP 2025 score")
    add("reference", metavar="REF", type=input_file, help="a label table, a submission or an STM file")
    add("hypothesis", metavar="HYP", type=input_file, help="txt, tsv or ctm output")
    add(
        "others",
        metavar="HYP",
        type=input_file,
        nargs="*",
        help="other systems, each tested against the first",
    )
    add("--json", action="store_true")
    add("--report", metavar="FILE", type=Path, help="also write an HTML report")
    add("--embed-audio", action="store_true", help="copy the worst recordings into the report, not links")

    add = command("emotion-train", "add an emotion classifier to a model")
    add("--model", required=True, help=MODEL_HELP)
    add("--data", metavar="PATH", action="append", required=True, help="speech with emotion labels")
    add("--dev", metavar="PATH", action="append", default=[], help="labelled clips like those it will meet")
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
    add("text", nargs="+", type=input_file, metavar="FILE_OR_FOLDER")
    add("--output", metavar="FILE", type=Path, required=True)
    add("--order", metavar="N", type=count, default=4)

    add = command("pack", "put CTM runs into the VLSP 2020 archive")
    add("--primary", metavar="CTM", type=input_file, required=True)
    add("--contrastive", metavar="CTM", type=input_file, action="append", default=[])
    add("--output", metavar="FILE", type=Path, required=True)
    add("--member-name", metavar="NAME", default="{role}.ctm", help="{role} is PRIMARY, CONTRASTIVE1, ...")

    add = command("validate", "check a submission before uploading it")
    add("file", metavar="FILE", type=input_file)
    add("--audio", metavar="DIR", type=Path, help="the test files that it must cover")

    add = command("normalize", "written Vietnamese to the VLSP spelling, line by line")
    add("file", metavar="FILE", type=input_file, nargs="?", default="-")
    add("--style", choices=("hoà", "hòa"), default="hoà", help="where tone marks go")

    command("init", "lay out run.sh and its folders")("folder", metavar="DIR", type=Path)
    return parser


if __name__ == "__main__":
    sys.exit(main())
