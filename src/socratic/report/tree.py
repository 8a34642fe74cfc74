"""Where each experiment of a tree search is drawn: a column a generation, a row a leaf."""

from collections import defaultdict
from typing import NamedTuple

from socratic.report.grouping import PlanSection
from socratic.run.result import parents_of


class Node(NamedTuple):
    column: int
    row: int
    parents: list[int]
    section: int  # The place of its plan in the report, from 1.
    hypothesis: str


def tree_of(sections: list[PlanSection]) -> dict[int, Node]:
    """By id, with those that are still running. Each stands beside its first parent."""
    begun = {
        event["id"]: (place, event)
        for place, section in enumerate(sections, 1)
        if (event := section.experiment or section.launch)
    }
    parents = {n: [p for p in parents_of(event) if p in begun] for n, (_, event) in begun.items()}
    children = defaultdict(list)  # Those of 0 are the drafts.
    for number in sorted(begun, reverse=True):
        children[parents[number][0] if parents[number] else 0].append(number)
    nodes, row, waiting = {}, 0, [(number, 0) for number in children[0]]
    while waiting:
        number, column = waiting.pop()
        place, event = begun[number]
        nodes[number] = Node(column, row, parents[number], place, event["hypothesis"])
        waiting += [(child, column + 1) for child in children[number]]
        if not children[number]:
            row += 1
    return nodes
