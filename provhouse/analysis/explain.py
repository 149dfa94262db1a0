"""`explain`: what sets some items apart from the others that passed the same way. Its parts are in `causes/`."""

import heapq
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from provhouse import flow_model
from provhouse._util import cancellation
from provhouse._util.text import counted
from provhouse.analysis.causes import population, wording
from provhouse.analysis.causes.gathering import MOST_CHOSEN, MOST_OTHERS, FlowChange, Gathering
from provhouse.analysis.causes.results import Cause, ChosenGroup, Explanation
from provhouse.analysis.causes.search import Condition, Finding, Table, Trait, findings
from provhouse.analysis.causes.traits import Traits
from provhouse.columns import conditions, slices
from provhouse.columns.outcomes import FRAMES_LEFT_OUT, listed, of_kind_sql, outcomes_sql
from provhouse.columns.views import literal
from provhouse.errors import UsageError
from provhouse.graph.rows import EARLIEST, LATEST, EventFilter
from provhouse.outcome import KINDS
from provhouse.query import geo, search
from provhouse.query.context import QueryContext
from provhouse.query.frames.resolver import row_graph
from provhouse.stores import Stores

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

MOST_GROUPS = 6
_FEW = 3


@dataclass(frozen=True)
class Choice:
    """The items to explain: those that meet everything that is given."""

    items: Sequence[str] | None
    where: Sequence[conditions.Condition]
    events: EventFilter
    outcome: str | None


@dataclass
class _Comparison:
    """A group of chosen items that has others to be held against."""

    index: int
    group: population.Group
    members: population.Population
    findings: Sequence[Finding] = ()


def choose(
    stores: Stores,
    context: QueryContext,
    events: EventFilter,
    item: str | Iterable[str] | None,
    where: conditions.Where | None,
    outcome: str | None,
    *,
    uri: str | None = None,
    near: str | Sequence[float] | None = None,
    within: str | float = "20km",
) -> Choice:
    """Check the arguments of `Warehouse.explain`, and look up what only the graph knows."""
    if outcome not in (None, *KINDS):
        raise UsageError(f"the outcome must be one of {', '.join(KINDS)}, not {outcome!r:.60}")
    wanted = conditions.parse(where, stores.writer.attribute_filter.stored_form)
    sets: list[set[str]] = []
    if item is not None:
        sets.append({context.resolve(each) for each in ([item] if isinstance(item, str) else item)})
    if uri:
        sets.append(set(search.by_uri(context, uri)))
    if near is not None:
        sets.append(set(geo.near(stores.graph, near, within)))
    if not (sets or wanted or outcome) and events == EventFilter():
        raise UsageError("name the items to explain, or choose them, as with --outcome lost or --where KEY=VALUE")
    return Choice(sorted(set.intersection(*sets)) if sets else None, wanted, events, outcome)


def explain(stores: Stores, context: QueryContext, choice: Choice) -> Explanation:
    """Rank what sets the chosen items apart."""
    context.retention_boundary.check_period(choice.events.start, choice.events.end)
    with stores.columns.connect(context.warnings) as connection:
        total = _store_chosen(connection, context, choice)
        groups = population.groups(connection, MOST_GROUPS) if total else []
        described = [ChosenGroup(f"{group.size:,} {wording.fate(context, group)}", group.size) for group in groups]
        comparisons = _comparisons(connection, context, choice, groups, described)
        found = _causes(connection, context, choice, groups, comparisons) if comparisons else []
    if left_out := total - sum(group.size for group in groups):
        context.warnings.append(f"{counted(left_out, 'chosen item')} met rarer fates, and were not looked at")
    if row_graph(context):
        context.warnings.append(FRAMES_LEFT_OUT)
    # Each group's causes keep their own order.
    causes = [cause for finding in heapq.merge(*found, key=lambda each: -each[0].chosen) for cause in finding]
    return Explanation(_summary(total, causes, described), total, causes, described, warnings=context.warnings)


def _store_chosen(connection: "DuckDBPyConnection", context: QueryContext, choice: Choice) -> int:
    """Make the table `chosen`, with each item's outcome, and count it."""
    queries = []
    if choice.items is not None:
        connection.execute("CREATE TEMP TABLE named AS SELECT unnest(?::VARCHAR[]) AS item", [list(choice.items)])
        queries.append("FROM named")
    if choice.where:
        queries.append(conditions.items_sql(choice.where))
    if choice.events != EventFilter():
        queries.append(_touched_sql(choice.events))
    condition = "true"
    if queries:
        connection.execute("CREATE TEMP TABLE matched AS " + " INTERSECT ".join(f"({query})" for query in queries))
        condition = "item IN (FROM matched)"
    outcomes = partial(of_kind_sql, choice.outcome) if choice.outcome else outcomes_sql
    slices.create_table(
        connection, "chosen", lambda some: outcomes(context.outcome_rules, None, f"{condition} AND {some}")
    )
    return int(connection.execute("SELECT count(*) FROM chosen").fetchall()[0][0])


def _touched_sql(events: EventFilter) -> str:
    tests = ["true"]
    if (events.start, events.end) != (EARLIEST, LATEST):
        tests.append(f"time_us BETWEEN {events.start} AND {events.end}")
    if events.pipeline is not None:
        tests.append(f"pipeline = {literal(events.pipeline)}")
    if events.components is not None:
        tests.append(f"component IN {listed(events.components)}")
    if events.types is not None:
        tests.append(f"type IN {listed(events.types)}")
    return f"SELECT DISTINCT item FROM links WHERE {' AND '.join(tests)}"


def _comparisons(
    connection: "DuckDBPyConnection",
    context: QueryContext,
    choice: Choice,
    groups: Sequence[population.Group],
    described: Sequence[ChosenGroup],
) -> list[_Comparison]:
    """Find each group's others, and complete its description."""
    comparisons = []
    for index, (group, description) in enumerate(zip(groups, described, strict=True)):
        if members := population.gather(connection, group, _eligible(choice)):
            description.others = members.others
            description.component = members.station
            description.component_name = context.component_name(members.station)
            if members.chosen > 1:
                comparisons.append(_Comparison(index, group, members))
    return comparisons


def _causes(
    connection: "DuckDBPyConnection",
    context: QueryContext,
    choice: Choice,
    groups: Sequence[population.Group],
    comparisons: Sequence[_Comparison],
) -> list[list[list[Cause]]]:
    """For each comparison its findings, each as a cause followed by its alternatives."""
    changes = {each.group.number: _flow_changes(context, each.members.station) for each in comparisons}
    traits = {number: Traits(connection, number, some) for number, some in changes.items()}
    gathering = Gathering(connection, changes)
    gathering.sample()
    found = {}
    sampled = []
    for each in comparisons:
        cancellation.check()
        table = traits[each.group.number].table()
        kept = [trait for trait in table.traits if not _restates(trait, table, choice, each.group)]
        each.findings = findings(replace(table, traits=kept), searches=sum(group.size > 1 for group in groups))
        if each.members.chosen > MOST_CHOSEN or each.members.others > MOST_OTHERS:
            context.warnings.append(
                f"causes of the {each.group.size:,} {wording.fate(context, each.group)} were sought in a random "
                f"{len(table.is_chosen):,} of {each.members.chosen + each.members.others:,} items, so a rare one may "
                "be missed; the counts are of all"
            )
            sampled.append(each)
        else:
            found[each.index] = _worded(context, traits[each.group.number], each, len(groups) > 1)
    if sampled:
        gathering.widen({each.group.number: _conditions(each.findings) for each in sampled})
    for each in sampled:
        found[each.index] = _worded(context, traits[each.group.number], each, len(groups) > 1)
    return [found[index] for index in sorted(found)]


def _conditions(found: Sequence[Finding]) -> list[Condition]:
    return [part for each in found for one in (each.leader, *each.rivals) for part in one.conditions]


def _worded(context: QueryContext, traits: Traits, comparison: _Comparison, names_group: bool) -> list[list[Cause]]:
    subject = f" {wording.fate(context, comparison.group)}" if names_group else ""
    if comparison.members.chosen < comparison.group.size:
        # The rest did not pass the component at which the group is compared with the others.
        subject = f" compared, out of {comparison.group.size:,}{subject},"
    cause = partial(wording.cause, context, traits, comparison.members, group=comparison.index)
    return [
        [cause(leader, alternative=False, subject=subject), *(cause(it, alternative=True, subject="") for it in rivals)]
        for leader, rivals in comparison.findings
    ]


def _eligible(choice: Choice) -> list[str]:
    """Conditions on the others, from strict to loose.

    Others from outside the period would differ from the chosen in just that. Likewise the lost items of one country
    are best held against that country's other items.
    """
    scope = choice.events._replace(components=None, types=None)
    in_scope = "true" if scope == EventFilter() else f"item IN ({_touched_sql(scope)})"
    narrowed = [f"{in_scope} AND item IN (FROM matched)"] if choice.outcome and choice.where else []
    return list(dict.fromkeys([*narrowed, in_scope, "true"]))


def _restates(trait: Trait, table: Table, choice: Choice, group: population.Group) -> bool:
    """Whether the trait is what the items were chosen by, or a copy of it under another name."""
    if trait.kind == "period":
        return (choice.events.start, choice.events.end) != (EARLIEST, LATEST) and not (choice.outcome or choice.where)
    if trait.kind == "route":
        return trait.name in (group.component, *(choice.events.components or ()))
    if trait.kind not in ("attribute", "range"):
        return False
    names = {condition.name for condition in choice.where}
    return any(trait.name == other.name or _is_copy(trait, other) for other in table.traits if other.name in names)


def _is_copy(trait: Trait, original: Trait) -> bool:
    def values(of: Trait) -> dict[int, object]:
        return {row: of.labels[value] if of.labels else value for row, value in zip(of.rows, of.values, strict=True)}

    return trait.kind == original.kind and len(trait.rows) == len(original.rows) and values(trait) == values(original)


def _flow_changes(context: QueryContext, station: str) -> list[FlowChange]:
    """The edits that may have touched an item, and the stops of what follows the station."""
    following = {each.component for each in context.flow.waits_for(station)}
    changes = []
    for edit in context.flow.edits():
        time = edit.time
        component = edit.component
        placed = edit.after or edit.before
        words = f"{context.names.label(component)} was {edit.kind} at {context.iso(time)}"
        if edit.kind in ("stopped", "disabled", "started") and component in following:
            changes.append(FlowChange(f"state {component}", time, None, None if edit.kind == "started" else words))
        elif placed and edit.kind in ("edited", "connected", "disconnected", "reconnected"):
            # Events do not say who uses a controller service or a parameter, so these may touch any item.
            passed = component if placed.part.kind == flow_model.PROCESSOR else placed.part.source
            words += f" ({', '.join(edit.properties[:5])})" if edit.properties else ""
            changes.append(FlowChange(component, time, passed, words, edit.properties))
    return list({(change.series, change.time): change for change in changes}.values())


def _summary(total: int, causes: list[Cause], groups: list[ChosenGroup]) -> str:
    if not total:
        return "No item meets these conditions."
    if causes:
        sentence = f"{causes[0].text[0].upper()}{causes[0].text[1:]}."
        more = sum(not cause.alternative for cause in causes) - 1
        return sentence + (f" {counted(more, 'more cause')} stood out among the {total:,} items." if more else "")
    if not any(group.others for group in groups):
        return f"Nothing stands out: no other items passed the same way as the {total:,} chosen."
    nothing = f"Nothing stands out: no more than chance sets the {total:,} chosen apart from the others."
    if total <= _FEW:
        return f"{nothing} So few seldom show a cause: choose all that are like them, or use `compare`."
    return nothing
