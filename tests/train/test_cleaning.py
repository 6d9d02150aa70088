import multiprocessing

import torch

from tieng.corpus.manifest import read_utterances
from tieng.text.units import Units
from tieng.train.cleaning import find_suspects, own_batches
from tieng.train.hardware import Hardware


class Judge(torch.nn.Module):
    """In place of a model: its loss is high unless the tokens are the ones that it knows for the clip."""

    def __init__(self, known):
        super().__init__()
        self.known, self.seen = known, set()

    def forward(self, batch):
        self.seen.update(batch.ids)
        rows = zip(batch.ids, batch.tokens, batch.lengths, strict=True)
        is_wrong = [tokens[:length].tolist() != self.known[name] for name, tokens, length in rows]
        return None, batch.lengths * (0.5 + 5 * torch.tensor(is_wrong))


def test_two_processes_share_the_utterances_and_agree_on_the_suspects(experiment, tmp_path):
    folder, units = experiment / "features/train", Units.load(experiment / "lang")
    known = {item.id: units.encode(item.text) for item in read_utterances(folder)}
    known |= dict.fromkeys(wrong := list(known)[:4], [])
    fork = multiprocessing.get_context("fork")
    results = fork.Queue()

    def work(rank):
        torch.set_num_threads(1)
        torch.distributed.init_process_group("gloo", f"file://{tmp_path}/store", rank=rank, world_size=2)
        hardware, judge = Hardware(torch.device("cpu"), False, rank, 2), Judge(known)
        results.put((find_suspects(judge, own_batches(folder, units, 20, hardware), hardware), judge.seen))

    for rank in range(2):
        fork.Process(target=work, args=[rank], daemon=True).start()
    (one, first), (other, second) = (results.get(timeout=120) for _ in range(2))
    assert one == other and set(one) == set(wrong)
    assert len(first) == len(second) == 22 and first | second == set(known)
