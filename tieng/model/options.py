"""The settings of the search."""

from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

from tieng.errors import unknown_name
from tieng.ranges import check_ranges, within

Method = Literal["greedy", "beam", "rescore", "fusion"]
Precision = Literal["int8", "float"]
Device = Literal["cpu", "cuda"]
TUNED = ("lm_weight", "word_bonus", "internal_lm_share")  # the search options that are chosen on dev
NEW_LM_SHARE = 0.5  # of a language model that is mixed into a model's own, with no dev set to choose on


@dataclass(frozen=True)
class SearchOptions:
    """`beam` ignores the LM, `rescore` asks it about finished hypotheses, and `fusion` at every word."""

    method: Method = "fusion"
    beam: int = within(8, 1, 200)
    lm_weight: float = within(0.3, 0, 5)
    word_bonus: float = within(1.0, -20, 20)
    hotword_boost: float = within(1.5, 0, 50)  # for each syllable of a hotword
    internal_lm_share: float = within(
        0.0, 0, 1
    )  # of lm_weight, at which the transducer's own LM is subtracted

    def changed(self, **values: Any) -> "SearchOptions":
        """With the values that are not None, checked."""
        options = replace(self, **{name: value for name, value in values.items() if value is not None})
        if options.method not in get_args(Method):
            raise unknown_name("method", options.method, get_args(Method))
        check_ranges(options)
        return options


# For other publishers' models. A predictor over BPE units, which are mostly syllables, is a strong LM itself.
UNTUNED_BPE = SearchOptions(lm_weight=0.5, internal_lm_share=0.4)
