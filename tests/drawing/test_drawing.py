import random
import re
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import networkx
import pytest

from provhouse import NotFoundError, UsageError, drawing
from provhouse.drawing import Arrow, Node, labels, layout
from provhouse.drawing.collapse import CollapsedFlow
from provhouse.drawing.svg import _MARKS, PALETTE
from provhouse.drawing.versions import unroll
from provhouse.results import ItemView
from support.lineages import chain, diamond, ladder, lineage
from support.pipelines import step

SVG = "{http://www.w3.org/2000/svg}"
HOSTILE = ["<script>x()</script>", '"]; a -> b [x="', "\\N \\G \\", "nul\0 esc\x1b[2J\n", "&amp; $x$ ]]>", "😀é 100%41"]


def nodes(svg):
    """Each node's (kind, id), with its lines of text."""
    groups = [group for group in ElementTree.fromstring(svg).iter(f"{SVG}g") if "data-node" in group.attrib]
    return [(drawing.clicked(g.get("data-node")), [text.text for text in g.iter(f"{SVG}text")]) for g in groups]


def ids(svg, kind):
    return [name for (each, name), _ in nodes(svg) if each == kind]


def arrows(drawn, **options):
    picture = labels.picture([drawn], options.get("opened", ()), options.get("path"))
    return {(picture.clicks[link.source][1], picture.clicks[link.target][1]) for link in picture.links}


def random_lineage(seed, size):
    chance, steps = random.Random(seed), []
    for number in range(1, size):
        inputs = {f"i{chance.randrange(number)}" for _ in range(chance.choice([0, 1, 1, 2, 12]))}
        outputs = {f"i{number}", *(f"i{chance.randrange(number)}" for _ in range(chance.choice([0, 0, 1])))}
        steps.append(("step", sorted(inputs), sorted(outputs)))
    direction = chance.choice(["backtrack", "impact"])
    return lineage("i1" if direction == "impact" else f"i{size - 1}", steps, direction=direction)


def test_marks_are_words_and_dashes_as_well_as_colours():
    steps = [("join", ["a", "lost"], ["b"])]
    svg = drawing.svg(lineage("b", steps, gaps=["lost"], failed=["e0"], inferred={"a": "hash"}, truncated=True))
    assert {name: lines[0] for (_, name), lines in nodes(svg)} == {
        "a": "ORIGIN",
        "lost": "GAP",
        "e0": "FAILED",
        "b": "START",
    }
    assert "inferred: hash" in svg and "Cut short" in svg
    assert sorted("stroke-dasharray" in path.attrib for path in ElementTree.fromstring(svg).iter(f"{SVG}path")) == [
        0,
        0,
        1,
    ]


def test_the_events_of_one_item_follow_one_another():
    steps = [("get", [], ["f"]), ("tag", [], ["f"]), ("fork", ["f"], ["f", "child"]), ("put", [], ["child"])]
    assert arrows(lineage("child", steps)) == {
        ("e0", "f"), ("f", "e1"), ("e1", "e2"), ("e2", "child"), ("child", "e3"), ("e3", "child"),
    }  # fmt: skip


def test_a_backtrack_and_an_impact_share_their_start():
    both = [
        lineage("b", [("one", ["a"], ["b"])]),
        lineage("b", [("one", ["a"], ["b"]), ("two", ["b"], ["c"])], direction="impact"),
    ]
    marks = [(name, lines[0]) for (kind, name), lines in nodes(drawing.svg(both)) if kind == "item"]
    assert marks == [("a", "ORIGIN"), ("b", "START"), ("c", "FINAL ITEM")]


def test_a_wide_fan_folds_between_its_split_and_its_merge():
    drawn = diamond(50_000)
    picture = labels.picture([drawn], (), None)
    (fold,) = [node for node in picture.nodes if node.shape == "stack"]
    assert (fold.label, fold.details[0]) == ("+ 49,997 more branches", "99,994 items, 49,997 events")
    touching = [
        picture.clicks[end][1]
        for link in picture.links
        if fold.id in (link.source, link.target)
        for end in (link.source, link.target)
    ]
    assert touching == ["e0", fold.id, fold.id, "e50001"]


def test_a_long_chain_keeps_both_ends():
    svg = drawing.svg(chain(5000))
    assert ids(svg, "item") == ["v0", "v1", "v2", "v4998", "v4999", "v5000"]
    assert [lines[0] for (kind, _), lines in nodes(svg) if kind == "fold"] == ["+ 4,995 items, 4,996 events"]


def test_a_fold_tells_of_the_gaps_that_it_hides_and_shows_some_first():
    parts = [f"p{number}" for number in range(100)]
    svg = drawing.svg(lineage("all", [("merge", parts, ["all"])], gaps=parts[-5:]))
    assert ids(svg, "item") == ["p95", "p96", "p97", "all"]
    assert nodes(svg)[-1][1] == ["+ 97 items", "2 gaps, 95 origins"]


@pytest.mark.parametrize("drawn", [diamond(150), chain(400), ladder(150)], ids=["fan", "chain", "ladder"])
def test_opening_step_by_step_reaches_every_item_in_a_bounded_drawing(drawn):
    opened, seen = [], set()
    for _ in range(60):
        picture = labels.picture([drawn], opened, None)
        assert len(picture.nodes) < 320
        seen |= {name for kind, name in picture.clicks.values() if kind == "item"}
        folds = [name for kind, name in picture.clicks.values() if kind == "fold"]
        opened += folds[:1]
    assert seen == {item.id for item in drawn.items}


def test_a_still_drawing_folds_only_what_does_not_fit():
    assert len(ids(drawing.svg(diamond(60), still=True), "item")) == 122
    assert drawing.svg(diamond(500), still=True) == drawing.svg(diamond(500))


def test_a_long_type_leaves_the_time_whole_and_a_uuid_is_no_name():
    flowfile, ancestor = (f"{digit * 8}-0000-0000-0000-000000000000" for digit in "12")
    drawn = lineage(flowfile, [("tag", [], [flowfile])])
    drawn.events[0].type, drawn.items[0].name = "ATTRIBUTES_MODIFIED", ancestor
    assert [lines[1:] for _, lines in nodes(drawing.svg(drawn))] == [
        ["ATTRIBUTES_MODIFIED", "2026-01-05 10:00:00.250Z"],
        ["11111111"],
    ]


def test_a_stale_fold_id_changes_nothing():
    assert drawing.svg(chain(50), opened=["999999-3", "junk", "2-77x"]) == drawing.svg(chain(50))


def test_one_path_alone():
    assert arrows(diamond(500), path="part321") == {
        ("part321", "e322"), ("e322", "clean321"), ("clean321", "e501"), ("e501", "merged"),
    }  # fmt: skip
    assert len(nodes(drawing.svg(ladder(500), path="b0"))) == 11
    with pytest.raises(NotFoundError, match="elsewhere"):
        drawing.svg(chain(3), path="elsewhere")


def test_many_starts_fold_too():
    drawn = lineage("s0", [("make", ["seed"], [f"s{number}"]) for number in range(500)])
    drawn.items = [ItemView(item.id, depth=int(item.id == "seed")) for item in drawn.items]
    assert ids(drawing.svg(drawn), "item") == ["seed", "s0", "s1", "s2"]


@pytest.mark.parametrize("seed", range(12))
def test_every_step_is_shown_or_in_exactly_one_fold_and_time_never_loops(seed):
    drawn = random_lineage(seed, 10 + 40 * seed)
    flow = unroll([drawn])
    collapsed = CollapsedFlow(flow, [fold.id for fold in CollapsedFlow(flow).folds[:3]])
    placed = [*collapsed.shown, *(step for fold in collapsed.folds for step in fold.steps)]
    assert sorted(placed) == list(range(len(flow.steps)))
    assert {step.about.id for step in flow.steps[1:]} == {each.id for each in drawn.items + drawn.events}
    assert networkx.is_directed_acyclic_graph(networkx.DiGraph(dict(enumerate(flow.after))))


def test_the_same_drawing_from_every_thread():
    drawn = random_lineage(3, 200)
    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(drawing.svg, [drawn] * 3))) == 1


def test_a_dense_graph_routes_few_links_and_still_draws_all():
    pairs = [(one, other) for one in range(38) for other in range(38)]
    assert len(layout._affordable(38, pairs)) < 300
    svg = drawing.graph([], [Arrow(str(one), str(other), "7") for one, other in pairs])
    assert svg.count("ph-link") == len(pairs)


def test_a_graph_says_what_it_leaves_out():
    svg = drawing.graph([Node(str(number), "n") for number in range(1000)], [Arrow("0", "1"), Arrow("0", "999")])
    assert "Showing 300 of 1,000 nodes and 1 of 2 links." in svg
    assert "Nothing to draw." in drawing.graph([], [])


def test_heavier_links_are_thicker():
    svg = drawing.graph([], [Arrow("a", "b", "9,000", 9000), Arrow("b", "c", "3", 3)])
    heavy, light = (float(path.get("stroke-width")) for path in ElementTree.fromstring(svg).iter(f"{SVG}path"))
    assert heavy > 2 * light


@pytest.mark.parametrize("name", HOSTILE)
def test_names_stay_text(name):
    drawn = lineage(name, [(name, ["in"], [name])], inferred={"in": name})
    shown = name.replace("\0", "\\x00").replace("\x1b", "\\x1b").replace("\n", "\\n")
    svg = drawing.svg(drawn)
    assert nodes(svg)[-1] == (("item", name), ["START", shown])
    tags = {element.tag.removeprefix(SVG) for element in ElementTree.fromstring(svg).iter()}
    assert tags == {"svg", "style", "rect", "g", "path", "polygon", "title", "text"}


def test_a_huge_name_keeps_its_start_and_more_of_its_end():
    name = "begin" + "x" * 100_000 + "end"
    drawn = lineage(name, [])
    assert re.fullmatch("beginx{3,10}…x{10,25}end", nodes(drawing.svg(drawn))[0][1][1])


def luminance(colour):
    channels = [int(colour[at : at + 2], 16) / 255 for at in (1, 3, 5)]
    linear = [each / 12.92 if each <= 0.04045 else ((each + 0.055) / 1.055) ** 2.4 for each in channels]
    return 0.05 + sum(each * weight for each, weight in zip(linear, (0.2126, 0.7152, 0.0722), strict=True))


@pytest.mark.parametrize("shade", [0, 1], ids=["light", "dark"])
def test_all_text_has_the_contrast_that_wcag_asks(shade):
    pairs = [(ink, ground) for ink in ("ink", "faint") for ground in ("paper", "box", "pill", "stack")]
    for pair in pairs + [("paper", badge) for badge in _MARKS.values()]:
        darker, lighter = sorted(luminance(PALETTE[name][shade]) for name in pair)
        assert lighter / darker >= 4.5, pair


def test_an_unknown_theme_is_refused():
    with pytest.raises(UsageError, match="sepia"):
        drawing.svg(chain(1), theme="sepia")


def test_each_state_has_the_name_that_the_item_had_then(warehouse):
    def labels_of(*lineages):
        return [lines for (_, id), lines in nodes(drawing.svg(lineages)) if id == "doc"]

    for n, name in enumerate(("a.txt", "a.txt", "b.txt", "c.txt")):
        write = {"id": "doc", "attributes": {"filename": name, "version": n}}
        warehouse.add(step(f"merge{n}", n, [f"part{n}"], [write]))
    warehouse.add(step("send", 9, ["doc"], ["parcel"]))
    for drawn in ([warehouse.backtrack("parcel")], [warehouse.backtrack("doc"), warehouse.impact("doc")]):
        states = [[line for line in lines if ".txt" in line] for lines in labels_of(*drawn)]
        assert states == [["a.txt", "later c.txt"], ["a.txt", "later c.txt"], ["b.txt", "later c.txt"], ["c.txt"]]


def test_an_address_is_labelled_by_its_last_part():
    table = "duckdb://shop.duckdb/shop.main.stg_orders"
    drawn = dict(nodes(drawing.svg(lineage("s3://lake/day=5/", [("copy", [f"{table}#a/b"], ["s3://lake/day=5/"])]))))
    assert drawn["item", f"{table}#a/b"][1:3] == ["shop.main.stg_orders#a/b", "duckdb://shop.duckdb/"]
    assert drawn["item", "s3://lake/day=5/"][1:3] == ["day=5/", "s3://lake/"]
