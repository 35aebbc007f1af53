"""Counts since the start, in Prometheus's text format. Labels are our own words and channels' names, never a user's."""

from collections import defaultdict
from collections.abc import Mapping


class Metrics:
    def __init__(self) -> None:
        self._counts: defaultdict[str, defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))

    def count(self, name: str, amount: float = 1, **labels: str) -> None:
        self._counts[f"lodger_{name}_total"][labels_of(**labels)] += amount

    def text(self, gauges: Mapping[str, Mapping[str, float]]) -> str:
        """`gauges` has present values, by name and by labels as `labels_of` gives them."""
        lines = []
        for kind, families in ("counter", self._counts), ("gauge", {f"lodger_{n}": each for n, each in gauges.items()}):
            for name, values in families.items():
                lines += [f"# TYPE {name} {kind}", *(f"{name}{labels} {value!r}" for labels, value in values.items())]
        return "".join(f"{line}\n" for line in lines)


def labels_of(**labels: str) -> str:
    return "{" + ",".join(f'{name}="{value}"' for name, value in labels.items()) + "}" if labels else ""
