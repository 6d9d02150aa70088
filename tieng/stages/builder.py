"""Brings one output up to date: compares it with its record, then skips it, makes it or refuses."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from tieng.errors import TiengError
from tieng.stages import ownership
from tieng.stages.experiment import Experiment, NotBuilt
from tieng.stages.output import IfRecorded, Output, Outside, Resumable
from tieng.stages.records import Record, digest
from tieng.stages.settings import default_values, setting_values

log = logging.getLogger(__name__)

# Holds the id of what --retrain discarded, until a run has come to its end. The same command then goes on.
DISCARDED_FILE = ".discarded"
PUBLISHED = "published: "  # in a record's `files`, before the name of a file at the top of the experiment


@dataclass(frozen=True)
class Builder:
    exp: Experiment
    on_precious: Callable[[], None]  # called when work starts that depends on this run's flags

    def verify(self, output: Output, stage: str) -> None:
        """For an output before the first stage to run, where the user's files may be gone."""
        with suppress(NotBuilt):  # whichever stage needs the output will say so
            if output.on_demand:
                return self.update(output, redo=False, files_may_be_gone=True)
            if (record := self.exp.find(output.name)) is None:
                return None
            declared = output.reads()
            changes = self._changes(output, record, self._inputs(output, record, files_may_be_gone=True))
            for name in [name for name in changes if isinstance(declared.get(name), Outside)]:
                message = "%s of %s/ may have changed since it was read; --stage %s reads it again"
                log.warning(message, name, output.name, stage)
                del changes[name]
            if changes:
                self._refuse_to_discard(output, record, changes)
                raise TiengError(
                    f"{output.name}/ is out of date: {'; '.join(changes.values())}. Run with --stage {stage}"
                )
        return None

    def update(self, output: Output, redo: bool, files_may_be_gone: bool = False) -> None:
        record = self.exp.find(output.name)
        inputs = self._inputs(output, record, files_may_be_gone)
        changes = self._changes(output, record, inputs) if record else {}
        if output.resumable and output.resumable.precious:
            redo = bool(record) and self.exp.retrain and (bool(changes) or not self._was_retrained(record))
            if record and not redo:
                self._refuse_to_discard(output, record, changes)
                redo = bool(changes)
        elif record and not record.finished:
            redo = False
        if changes:
            log.info("redoing %s: %s", output.name, "; ".join(changes.values()))
        if record and record.finished and not (changes or redo or self._lacks_published(output, record)):
            if inputs.keys() - record.inputs.keys():  # so that a later change in them is seen
                replace(record, inputs=record.inputs | inputs).save(self.exp.folder / output.name)
        elif output.resumable:
            self._resume(output, output.resumable, record, inputs, restart=redo or not record)
        else:
            self._make(output, record, inputs)

    def finish(self) -> None:
        (self.exp.folder / DISCARDED_FILE).unlink(missing_ok=True)

    def _inputs(self, output: Output, record: Record | None, files_may_be_gone: bool) -> dict[str, Any]:
        inputs = {}
        for name, value in output.reads().items():
            if isinstance(value, IfRecorded) and (value := value.value) is None:
                continue
            if not isinstance(value, Outside):
                inputs[name] = value
            elif record and value.is_missing and (files_may_be_gone or value.may_be_gone):
                inputs[name] = record.inputs.get(name)
            else:
                inputs[name] = value.value()
        return inputs | setting_values(self.exp.settings, output.settings)

    def _changes(self, output: Output, record: Record, inputs: dict[str, Any]) -> dict[str, str]:
        changes = record.changes(inputs, default_values(record.inputs))
        free = [
            name
            for name, value in output.reads().items()
            if isinstance(value, IfRecorded) and (name not in record.inputs or value.value is None)
        ]
        if output.resumable and not record.finished:
            free += output.resumable.adjustable
        return {name: change for name, change in changes.items() if name not in free}

    def _refuse_to_discard(self, output: Output, record: Record, changes: dict[str, str]) -> None:
        folder, precious = self.exp.folder / output.name, output.resumable and output.resumable.precious
        if changes and precious and (record.finished or (folder / precious).exists()):
            raise TiengError(
                f"{'; '.join(changes.values())}, and that would discard the training in {folder}. "
                "Add --retrain to do so, or use another --exp to keep it"
            )

    def _was_retrained(self, record: Record | None) -> bool:
        marker = self.exp.folder / DISCARDED_FILE
        return bool(record and marker.exists() and marker.read_text(encoding="utf-8") != record.id)

    def _lacks_published(self, output: Output, record: Record) -> bool:
        names = (
            name for name in output.publishes if record.files is None or PUBLISHED + name in record.files
        )
        return not all((self.exp.folder / name).exists() for name in names)

    def _make(self, output: Output, record: Record | None, inputs: dict[str, Any]) -> None:
        top, folder = self.exp.folder, self.exp.folder / output.name
        ownership.clear(top, output.publishes, record, PUBLISHED)
        with ownership.replacing(folder, output.writes, record) as scratch:
            summary = output.make(scratch)
            published = ownership.digests(top, output.publishes)
            files = ownership.digests(scratch, output.writes)
            files |= {PUBLISHED + name: value for name, value in published.items()}
            new = Record(inputs, summary, digest([inputs, summary]), files)
            if (
                record
                and output.content is not None
                and digest(record.summary) == digest({name: summary.get(name) for name in record.summary})
                and ownership.digests(folder, output.content) == ownership.digests(scratch, output.content)
            ):
                new = replace(new, id=record.id)
            new.save(scratch)

    def _resume(
        self, output: Output, work: Resumable, record: Record | None, inputs: dict[str, Any], restart: bool
    ) -> None:
        folder = self.exp.folder / output.name
        if restart or record is None:
            plan = work.plan()
            if work.precious and self.exp.retrain:
                (self.exp.folder / DISCARDED_FILE).write_text(record.id if record else "", encoding="utf-8")
            if work.precious and record:
                log.info("discarding the earlier training; model/ is from it until this run has ended")
            # In one step, so that a kill cannot leave old work under the new record.
            with ownership.replacing(folder, output.writes, record) as scratch:
                Record(inputs, plan | {"finished": False}, digest([inputs, plan])).save(scratch)
        else:
            plan = record.summary
            identity = record.id if work.precious else digest(inputs)
            Record(inputs, plan | {"finished": False}, identity).save(folder)
        if work.precious:
            self.on_precious()
        summary = plan | output.make(folder) | {"finished": True}
        Record(inputs, summary, digest([inputs, summary])).save(folder)
