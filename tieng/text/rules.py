"""A rule for reading digits is a pattern and a function. The first that matches and returns words wins."""

import re
from collections.abc import Callable

from tieng.text.cues import Before

Match = re.Match[str]
Rule = Callable[[Match, Before], str | None]

DAY, MONTH, YEAR = r"(0?[1-9]|[12]\d|3[01])", r"(0?[1-9]|1[0-2])", r"([12]\d{3})"
END = r"(?![.,]?\d)"


class Rules(list[tuple[Callable[[str, int], Match | None], Rule]]):
    """Rules in the order in which they are defined."""

    def add(self, *patterns: str) -> Callable[[Rule], Rule]:
        def register(rule: Rule) -> Rule:
            self.extend((re.compile(pattern).match, rule) for pattern in patterns)
            return rule

        return register
