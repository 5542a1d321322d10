"""COBWEB as the papers give it: every utility is worked out from lists of rows."""

import math
from collections import Counter
from dataclasses import dataclass, field

TIE = 1e-11


@dataclass(eq=False)
class Node:
    rows: list
    children: list = field(default_factory=list)


@dataclass
class NaiveCobweb:
    #: The acuity of each numeric column, by place. Blanks are None.
    acuities: dict
    is_soft: bool = False
    cutoff: float = 0.0
    max_children: int = 64
    root: Node = field(default_factory=lambda: Node([]))
    used: Counter = field(default_factory=Counter)

    def expected(self, rows):
        total = 0.0
        for at, column in enumerate(zip(*rows, strict=True)):
            if not (values := [value for value in column if value is not None]):
                continue
            if (acuity := self.acuities.get(at)) is None:
                total += sum((count / len(values)) ** 2 for count in Counter(values).values())
            elif self.is_soft:
                total += acuity / math.hypot(moments(values)[1], acuity)
            else:
                total += 1 / (2 * math.sqrt(math.pi) * max(moments(values)[1], acuity))
        return total

    def utility(self, parts):
        rows = [row for part in parts for row in part]
        within = sum(len(part) / len(rows) * self.expected(part) for part in parts)
        return (within - self.expected(rows)) / len(parts)

    def inserted(self, children, host, row):
        return self.utility([[*c.rows, row] if c is host else c.rows for c in children])

    def best(self, children, row, skipped=None):
        def distance(child):
            known = {at: [r[at] for r in child.rows if r[at] is not None] for at in self.acuities}
            return sum(
                ((row[at] - moments(values)[0]) / self.acuities[at]) ** 2
                for at, values in known.items()
                if values and row[at] is not None
            )

        scores = {c: self.inserted(children, c, row) for c in children if c is not skipped}
        equals = [child for child, score in scores.items() if score > max(scores.values()) - TIE]
        return min(equals, key=lambda child: (distance(child), len(child.rows)))

    def is_uniform(self, rows):
        def holds(at, column):
            if None in column or at not in self.acuities:
                return len(set(column)) == 1
            return moments(column)[1] <= self.acuities[at] * (0.01 if self.is_soft else 1)

        return all(holds(*column) for column in enumerate(zip(*rows, strict=True)))

    def options(self, children, first, second, row):
        others = [child.rows for child in children if child not in (first, second)]
        options = {"insert": self.inserted(children, first, row)}
        if len(children) < self.max_children:
            options["create"] = self.utility([child.rows for child in children] + [[row]])
        if others:
            options["merge"] = self.utility([*others, [*first.rows, *second.rows, row]])
        promoted = [child for child in children if child is not first] + first.children
        is_most = 2 * len(first.rows) > 1 + sum(len(child.rows) for child in children)
        if first.children and (len(promoted) <= self.max_children or is_most):
            options["split"] = max(self.inserted(promoted, host, row) for host in promoted)
        return options

    def add(self, row):
        node = self.root
        while children := node.children:
            first = self.best(children, row)
            second = self.best(children, row, first)
            options = self.options(children, first, second, row)
            most = max(options.values())
            chosen = next(name for name, score in options.items() if score > most - TIE)
            chosen = "stop" if self.cutoff and most < self.cutoff else chosen
            self.used[chosen] += 1
            at = children.index(first)
            if chosen == "split":
                children[at : at + 1] = first.children
                continue
            node.rows.append(row)
            if chosen in ("create", "stop"):
                node.children = [*children, Node([row])] if chosen == "create" else []
                return
            if chosen == "merge":
                first = merge(children, first, second)
            while len(children) > self.max_children:
                least, *others = sorted(
                    (c for c in children if c is not first), key=lambda c: len(c.rows)
                )
                scores = {other: self.expected(least.rows + other.rows) for other in others}
                merge(
                    children,
                    least,
                    next(c for c in others if scores[c] > max(scores.values()) - TIE),
                )
            node = first
        if not self.is_uniform([*node.rows, row]) and not (
            self.cutoff and self.utility([node.rows, [row]]) < self.cutoff
        ):
            node.children = [Node(node.rows.copy()), Node([row])]
        node.rows.append(row)

    def reach(self, row):
        node = self.root
        while node.children:
            node = self.best(node.children, row)
        return node

    def nodes(self):
        """Level by level."""
        nodes = [self.root]
        for node in nodes:
            nodes += node.children
        return nodes


def merge(children, first, second):
    merged = children[children.index(first)] = Node(first.rows + second.rows, [first, second])
    children.remove(second)
    return merged


def moments(values):
    mean = sum(values) / len(values)
    return mean, math.sqrt(sum((value - mean) ** 2 for value in values) / len(values))
