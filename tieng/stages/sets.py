"""An experiment's dev and test sets, as the stages after `prepare` find them."""

from functools import cache
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from tieng.audio.load import AudioError
from tieng.corpus.manifest import Utterance, read_utterances
from tieng.corpus.overlap import find_overlap
from tieng.corpus.samples import load_utterances
from tieng.errors import TiengError
from tieng.model.options import Method
from tieng.stages.experiment import Experiment

if TYPE_CHECKING:
    from tieng.decode.decoder import Decoder
    from tieng.decode.tuning import Example

SYNTHETIC = "data/synthetic"
MAX_DEV_SECONDS = 3600  # more would hardly change a choice


def all_tests(exp: Experiment) -> dict[str, list[str]]:
    demo = {"test": [str(exp.folder / SYNTHETIC / "test")]} if exp.is_synthetic else {}
    return demo | exp.flags.tests


def chosen_tests(exp: Experiment) -> dict[str, list[str]]:
    """The test sets that this run names, or else all that the experiment has."""
    return {name: paths for name, paths in all_tests(exp).items() if name in (exp.given_tests or [name])}


def prepared_test(exp: Experiment, name: str) -> str:
    """The output that holds a test set's manifests. The usual folder may be where the user keeps the set."""
    usual, spare = f"data/test/{name}", f"data/test/{name}.prepared"
    is_users = not exp.find(usual) and any((exp.folder / usual).glob("*"))
    return spare if is_users or exp.find(spare) else usual


def unseen_dev(exp: Experiment) -> list[Utterance]:
    """The dev utterances that choices may rest on: those whose audio and sentence are not in training."""
    ids = (exp.need("data/train").id if exp.trains else None, exp.need("data/dev").id)
    return _unseen_dev(exp.folder, *ids)


@cache
def _unseen_dev(folder: Path, train_id: str | None, _dev_id: str) -> list[Utterance]:
    overlap = find_overlap([folder / "data/train"] if train_id else [], folder / "data/dev")
    seen = {*overlap.audio, *overlap.sentences}
    unseen = [item for item in read_utterances(folder / "data/dev") if item.text and item.name not in seen]
    if not unseen:
        raise TiengError(
            "--dev has no transcribed utterance that is not also in --train, so it can choose nothing. "
            "Give other speech, or leave --dev out to have a part of --train set aside"
        )
    return unseen[:: 1 + int(sum(item.duration for item in unseen) / MAX_DEV_SECONDS)]


def encode_dev(exp: Experiment, model: Path, method: Method) -> tuple["Decoder", list["Example"]]:
    """A model folder's search, and its encoder's output for `unseen_dev`."""
    from tieng.decode.tuning import Example
    from tieng.recognize.transducer import load_transducer

    utterances, rescore_lm = unseen_dev(exp), exp.settings.decode.rescore_lm
    recognizer = load_transducer(model, method=method, rescore_lm=rescore_lm, emotion=False)
    loaded, again = tee(pair for pair in load_utterances(utterances) if not isinstance(pair[1], AudioError))
    encoded = recognizer.encode(samples for _, samples in loaded if not isinstance(samples, AudioError))
    examples = [
        Example(pieces, str(item.text).split())
        for pieces, (item, _) in zip(tqdm(encoded, "dev", len(utterances), disable=None), again, strict=True)
    ]
    if not examples:
        raise TiengError("none of the dev set's audio can be read; give --dev where it now lies")
    return recognizer.decoder, examples
