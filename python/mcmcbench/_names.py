"""Between arrays and the names of their elements, which are spelled as ArviZ spells them."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any


def elements(name: str, shape: Sequence[int], labels: Sequence[Iterable[Any] | None] = ()) -> list[str]:
    """The names of an array's elements, last axis fastest. An axis without distinct `labels` counts from 0."""
    if not shape:
        return [name]
    axes = []
    for length, given in itertools.zip_longest(shape, labels[: len(shape)]):
        own = [] if given is None else [str(label) for label in given]
        axes.append(own if len(own) == len(set(own)) == length else [str(index) for index in range(length)])
    return [f"{name}[{','.join(path)}]" for path in itertools.product(*axes)]


def arrays(names: Sequence[str]) -> dict[str, tuple[list[int], list[list[str]]]]:
    """For each array among `names`, its elements' places, last axis fastest, and the labels along each axis.

    The elements of an array that is not whole stay scalars.
    """
    groups: dict[str, dict[tuple[str, ...], int]] = {}
    for place, name in enumerate(names):
        base, bracket, path = name.partition("[")
        is_element = bracket and name.endswith("]")
        groups.setdefault(base if is_element else name, {})[tuple(path[:-1].split(",")) if is_element else ()] = place
    found = {}
    for base, places in groups.items():
        axes = [list(dict.fromkeys(axis)) for axis in zip(*places)]
        if len({len(path) for path in places}) == 1 and math.prod(map(len, axes)) == len(places):
            found[base] = ([places[path] for path in itertools.product(*axes)], axes)
        else:
            found.update({names[place]: ([place], []) for place in places.values()})
    return found
