"""start/model/: the experiment's own copy of the model of --init, in the form of our model folders."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from tieng.model.folder import (
    MODEL_FILES,
    WEIGHTS,
    copy_model,
    encoder_id,
    file_digest,
    find_weights,
    has_networks,
    read_description,
    read_units,
    require_transducer,
)
from tieng.model.hub import Use, locate_model
from tieng.stages.experiment import Experiment
from tieng.stages.output import Output, Outside
from tieng.stages.records import Summary, digest
from tieng.stages.settings import architecture_of

START = "start/model"


def outputs(exp: Experiment) -> Iterator[Output]:
    trained = exp.find("train")
    # Fine-tuning that was finished in format 1 kept no copy, and its start may be gone.
    stands_alone = trained and trained.finished and trained.inputs["--init"] and not exp.find(START)
    if (init := exp.flags.init) and (exp.retrain or not stands_alone):
        decode = exp.settings.decode
        uses: list[Use] = ["float"] if decode.precision == "float" or decode.device == "cuda" else []
        uses += ["int8", "train"] if exp.trains else ["int8"]
        folder = Outside.files([init if Path(init).is_absolute() else None], may_be_gone=True)
        yield Output(
            START,
            partial(_make, init, uses),
            writes=MODEL_FILES,
            reads=lambda: {"--init": init, "the files of --init": folder, "its uses": uses},
            content=[],
        )


def find_start(exp: Experiment) -> Path | None:
    return exp.folder / START if exp.flags.init and exp.find(START) else None


def start_id(exp: Experiment) -> str | None:
    return exp.need(START).id if find_start(exp) else None


def _make(init: str, uses: list[Use], output: Path) -> Summary:
    *_, source = (locate_model(init, use) for use in uses)  # each adds its files to one folder
    require_transducer(source, init, "--init")
    trains = "train" in uses
    description = read_description(source)
    if decodes := not trains or has_networks(source):
        copy_model(source, output)
    if trains:
        from tieng.train.zipformer.export import export_model, save_weights
        from tieng.train.zipformer.model import build_model
        from tieng.train.zipformer.pretrained import load_pretrained

        units, described = read_units(source), description.architecture
        known = architecture_of(described) if described else None
        architecture, weights = load_pretrained(find_weights(source), len(units), known)
        (model := build_model(architecture, len(units))).load_state_dict(weights)
        (save_weights if decodes else export_model)(model, output)
        units.save(output)
        description = replace(description, architecture=asdict(architecture))
    replace(description, encoder_id=encoder_id(source if decodes else output)).save(output)
    files = {str(path.relative_to(output)): file_digest(path) for path in output.rglob("*") if path.is_file()}
    return {"content": digest(files), "weights": files.get(WEIGHTS)}
