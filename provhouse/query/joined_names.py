"""Finds the items that are one dataset under several names: by spelling, by a prefix rule, or by a symlink."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from provhouse.addresses import canonical_name
from provhouse.graph.address_rows import DECLARED
from provhouse.graph.base import Graph, chunks
from provhouse.query.link_rules import LinkRules

is_flowfile = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}").fullmatch
"""Whether an id is that of a FlowFile, which has no other name."""


class JoinedNames:
    """The other names of items, each looked up once. Items and names are joined in both directions, and in chains."""

    def __init__(self, graph: Graph, rules: LinkRules) -> None:
        self._graph = graph
        self._rules = rules
        self._names: dict[str, set[str]] = {}
        """For each item that was looked up, its canonical names."""
        self._bearers: defaultdict[str, set[str]] = defaultdict(set)
        """For each canonical name that was looked up, its items."""
        self._declared: defaultdict[str, set[str]] = defaultdict(set)
        """For each item, the names that a source gave it: its symlinks, or its IRI."""

    def fetch(self, items: Iterable[str]) -> None:
        """Look up these items, the tables of those that are columns, and all that they are joined to."""
        wanted = [item for item in items if item not in self._names and not is_flowfile(item)]
        wanted += [table for item in wanted if (table := item.rpartition("#")[0])]
        names: set[str] = set()
        while wanted or names:
            new = [item for item in dict.fromkeys(wanted) if item not in self._names]
            for item in new:
                self._names[item] = set()
                names |= self._join(item, canonical_name(item))
            asked = list(names)
            wanted = []
            names = set()
            for item, name, flags in self._look_up(new, asked):
                if item not in self._names:
                    wanted.append(item)
                elif flags & DECLARED:
                    names |= self._join(item, name)
                    self._declared[item].add(name)

    def any_joined(self, items: Collection[str]) -> bool:
        """Look up these items, and tell whether any has another id."""
        self.fetch(items)
        return bool(self._names) and any(map(self.others, items))

    def others(self, item: str) -> dict[str, str | None]:
        """The other ids of an item that was fetched. A column's may not exist.

        Each comes with how the two are inferred to be one, or with `None` if sources have stated that they are.
        """
        if item not in self._names:
            return {}
        found = self._with_reasons(item)
        table, _, field = item.rpartition("#")
        for other, reason in self._with_reasons(table).items() if table else ():
            found.setdefault(f"{other}#{field}", reason)
        return found

    def _look_up(self, items: list[str], names: list[str]) -> list[tuple[str, str, int]]:
        ids = [name for name in names if name not in self._names]
        parts = [list(chunks(values)) for values in (items, names, ids)]
        found: list[tuple[str, str, int]] = []
        for index in range(max(map(len, parts))):
            some = [part[index] if index < len(part) else [] for part in parts]
            found += map(tuple, self._graph.rows("other_names", items=some[0], names=some[1], ids=some[2]))
        return found

    def _join(self, item: str, name: str) -> set[str]:
        """Give the item a name. Returns those of the name's equals that have yet to be looked up."""
        equal = self._rules.names(name)
        new = {each for each in equal if each not in self._bearers}
        self._names[item].update(equal)
        for each in equal:
            self._bearers[each].add(item)
        return new

    def _joined(self, item: str) -> list[str]:
        found = {item}
        waiting = [item]
        while waiting:
            for name in self._names.get(waiting.pop(), ()):
                waiting += self._bearers[name] - found
                found |= self._bearers[name]
        return sorted(found - {item})

    def _with_reasons(self, item: str) -> dict[str, str | None]:
        joined = self._joined(item)
        stated = self._stated(item, joined) if joined else ()
        return {other: None if other in stated else self._reason(item, other) for other in joined}

    def _stated(self, item: str, joined: list[str]) -> set[str]:
        """Those of the joined items that declared names alone lead to."""
        declared = {name for each in (item, *joined) for name in self._declared[each]}
        names = {each: self._declared[each] | ({canonical_name(each)} & declared) for each in (item, *joined)}
        found = {item}
        reached = set(names[item])
        while new := {each for each in joined if each not in found and names[each] & reached}:
            found |= new
            reached.update(*(names[each] for each in new))
        return found

    def _reason(self, item: str, other: str) -> str:
        if canonical_name(item) == canonical_name(other):
            return "another spelling"
        if canonical_name(item, self._rules.prefixes) == canonical_name(other, self._rules.prefixes):
            return "the same by a prefix rule"
        return "another spelling of a declared alias"
