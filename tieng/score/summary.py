"""Scores as tables of text, for the terminal and for the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tieng.formats.writers import one_line
from tieng.score.confusions import PARTS
from tieng.score.metrics import FIGURES, VLSP_FIGURES, Scores, compare
from tieng.score.significance import CONFIDENCE

GROUPS_SHOWN = 20
EMOTION_RATES = {
    "emotion_accuracy": "Emotion, plain accuracy",
    "neutral_recall": "Recall of neutral",
    "negative_recall": "Recall of negative",
}
INTERVAL = f"{CONFIDENCE:.0%} interval"


@dataclass(frozen=True)
class Table:
    """The first heading serves as the title, and the first cell of a row as its name."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]

    def __str__(self) -> str:
        rows = [[one_line(name), *cells] for name, *cells in (self.headings, *self.rows)]
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines = ([name.ljust(first), *map(str.rjust, cells, widths)] for name, *cells in rows)
        return "\n".join("  ".join(line).rstrip() for line in lines)


def percent(rate: float | None) -> str:
    return "-" if rate is None else f"{100 * rate:.2f}"


def percent_range(bounds: Sequence[float] | None) -> str:
    return " to ".join(map(percent, bounds)) if bounds else "-"


def summary(scores: Scores) -> str:
    """What `tieng score` prints."""
    result = scores.to_json()
    blocks = [f"{scores.hypothesis}: {counts_line(result)}", *map(str, figure_tables(scores))]
    blocks += map(str, detail_tables(result))
    return "\n\n".join(filter(None, [*blocks, "\n".join(f"Note: {note}." for note in all_notes(scores))]))


def all_notes(scores: Scores) -> list[str]:
    return list(dict.fromkeys(note for each in (scores, *scores.rivals) for note in each.notes))


def counts_line(result: dict[str, Any]) -> str:
    names = ("utterances", "syllables", "substitutions", "deletions", "insertions")
    counts = ((name, result[name]) for name in names if result[name] is not None)
    return ", ".join(f"{count:,} {name[:-1] if count == 1 else name}" for name, count in counts)


def figure_tables(scores: Scores) -> list[Table]:
    rows = [
        (title, percent(scores.figures[name]), percent_range(scores.intervals[name]))
        for name, title in FIGURES.items()
        if scores.figures[name] is not None
    ]
    rates = scores.emotion_rates()
    rows += [
        (title, percent(rates[name]), "-") for name, title in EMOTION_RATES.items() if rates[name] is not None
    ]
    tables = [Table(("Figure", "%", INTERVAL), rows)] if rows else []
    return tables + [_comparison_table(scores, rival) for rival in scores.rivals]


def _comparison_table(first: Scores, second: Scores) -> Table:
    names = {"first": first.hypothesis.name, "second": second.hypothesis.name}
    if names["first"] == names["second"]:
        names = {"first": str(first.hypothesis), "second": str(second.hypothesis)}
    rows = [
        (
            FIGURES[name],
            *(percent(scores.figures[name]) for scores in (first, second)),
            f"{100 * test['difference']:+.2f}",
            percent_range(test["interval"]),
            f"{test['p_value']:.4f}",
            names.get(test["better"], "not significant"),
        )
        for name, test in compare(first, second).items()
    ]
    return Table(("Paired test", *names.values(), "Difference", INTERVAL, "p", "Better"), rows)


def detail_tables(result: dict[str, Any]) -> list[Table]:
    tables = []
    if result["substitutions"]:
        parts = result["substitutions_by_part"].items()
        rows = [(PARTS[part], f"{n:,}", percent(n / result["substitutions"])) for part, n in parts]
        tables.append(Table(("Substitutions", "Count", "%"), rows))
    if confusion := result["emotion_confusion"]:
        answers = [name for name in confusion["neutral"] if name != "none" or _unanswered(confusion)]
        matrix = [(true, *(f"{row[answer]:,}" for answer in answers)) for true, row in confusion.items()]
        tables.append(Table(("True emotion", *(f"answered {answer}" for answer in answers)), matrix))
    for column in ("source", "speaker"):
        if len(result[f"by_{column}"]) > 1:
            tables.append(_group_table(column.capitalize(), result[f"by_{column}"]))
    return tables


def _unanswered(confusion: dict[str, dict[str, int]]) -> int:
    return sum(row["none"] for row in confusion.values())


def _group_table(title: str, groups: dict[str, dict[str, Any]]) -> Table:
    figures = [name for name in VLSP_FIGURES if any(group[name] is not None for group in groups.values())]
    largest = sorted(groups.items(), key=lambda named: -named[1]["utterances"])[:GROUPS_SHOWN]
    rows = [
        (name[:40], f"{group['utterances']:,}", *(percent(group[figure]) for figure in figures))
        for name, group in largest
    ]
    if len(groups) > len(rows):
        title += f" (largest {len(rows)} of {len(groups):,})"
    return Table((title, "Utterances", *(FIGURES[figure] for figure in figures)), rows)
