"""`explain` finds known causes, with true counts, and claims none where there is none."""

import json
import math

import numpy as np
import pytest

import provhouse
from provhouse.analysis import explain
from provhouse.analysis.causes import gathering, significance
from provhouse.app import sample
from support.planted_causes import pipeline


@pytest.mark.parametrize(("seed", "kind"), [(1, "range"), (2, "ancestor"), (3, "version"), (4, "value in period")])
def test_a_planted_cause_comes_first(warehouse, seed, kind):
    steps, planted = pipeline(seed, kind)
    warehouse.add(steps)
    assert planted.is_named_by(warehouse.explain(outcome="lost").causes[0].factors)


def test_losses_by_chance_have_no_cause(warehouse):
    warehouse.add(pipeline(5)[0])
    answer = warehouse.explain(outcome="lost")
    assert answer.causes == [] and answer.summary.startswith("Nothing stands out")


def test_counts_are_of_all_items_when_the_search_is_in_a_sample(warehouse, monkeypatch):
    steps, planted = pipeline(6, "value")
    warehouse.add(steps)
    for module in (gathering, explain):
        monkeypatch.setattr(module, "MOST_OTHERS", 100)
    answer = warehouse.explain(outcome="lost")
    cause = answer.causes[0]
    orders = [order for step in steps if step["component"] == "split" for order in step["outputs"]]
    struck = {order["id"] for order in orders if order["attributes"]["country"] == cause.factors[0].value}
    lost = {step["ends"][0] for step in steps if step.get("failed")}
    assert planted.is_named_by(cause.factors) and "a random" in answer.warnings[0]
    assert cause.example in lost & struck and cause.counterexample not in lost | struck
    assert (cause.chosen, cause.chosen_total) == (len(lost & struck), len(lost))
    assert (cause.others, cause.others_total) == (len(struck - lost), len(orders) - len(lost))


def test_the_overpriced_orders_lead_to_the_rate_and_not_to_their_price(warehouse):
    warehouse.add(sample.assertions())
    named = warehouse.explain([f"order:{number}/priced" for number in range(1017, 1021)])
    by_price = warehouse.explain(where="euros>1000")
    for answer in (named, by_price):
        assert f"{sample.RATES} as written at 2026-01-05T10:15" in answer.causes[0].text and "92.0" in answer.summary
    assert not any("euros" in cause.text for cause in by_price.causes)


def test_the_incidents_of_the_shop(any_warehouse, shared):
    shop = shared / "nifi/shop-2.9"
    any_warehouse.ingest(shop)
    dutch = any_warehouse.explain(json.loads((shop / "expected.json").read_text())["edit"]["lost_by_it"]).causes[0]
    assert "region = OTHER" in dutch.text and "UpdateAttribute was edited" in dutch.text
    assert (dutch.chosen, dutch.chosen_total, dutch.others, dutch.others_total) == (31, 31, 1, 67)
    lost = any_warehouse.explain(outcome="lost")
    leaders = [cause.text for cause in lost.causes if not cause.alternative]
    assert [group.chosen for group in lost.groups] == [39, 12, 8, 1]
    assert "region" in leaders[0] and "Check order was stopped" in leaders[1] and "amount = -5" in leaders[2]
    assert not any("RouteOnAttribute" in cause.text for cause in lost.causes)


def test_a_choice_is_needed_and_may_be_empty(warehouse):
    assert warehouse.explain(outcome="lost").summary == "No item meets these conditions."
    for wrong in ({}, {"outcome": "missing"}, {"where": "amount"}):
        with pytest.raises(provhouse.UsageError):
            warehouse.explain(**wrong)


def test_items_with_no_times_and_odd_text(warehouse):
    odd = "it's $1 ? {x}"
    for number in range(40):
        item = {"id": f"{odd}{number}", "attributes": {odd: odd if number < 10 else "plain"}}
        check = {"component": odd, "inputs": [item["id"]], "ends": [item["id"]], "failed": number < 10}
        warehouse.add([{"component": "source", "outputs": [item]}, check])
    assert warehouse.explain(outcome="lost").summary.startswith(f"All 10 have {odd} = {odd}, against none of the 30")


@pytest.mark.parametrize(("chosen_with", "others_with"), [(4, 0), (9, 12), (10, 30)])
def test_evidence_is_the_tail_of_the_hypergeometric_distribution(chosen_with, others_with):
    having = chosen_with + others_with
    ways = sum(
        math.comb(10, count) * math.comb(50, having - count) for count in range(chosen_with, min(having, 10) + 1)
    )
    assert significance.evidence(chosen_with, others_with, 10, 50) == pytest.approx(
        -math.log(ways / math.comb(60, having))
    )


def test_siblings_that_share_a_fate_count_as_one():
    family = np.arange(400) // 20
    owner = family % 2 == 0
    assert significance.design_effect(owner, np.isin(family, [0, 2, 4, 5]), family) == pytest.approx(20)
    assert significance.design_effect(owner, np.arange(400) % 5 == 0, family) == 1


def test_a_cause_says_when_it_counts_only_a_part_of_its_group(warehouse):
    steps = []
    for n in range(80):
        is_lost = n < 40
        parcel = {"id": f"parcel:{n}", "attributes": {"size": "large" if is_lost else "small"}}
        steps.append({"component": "side door" if n < 2 else "weigh", "outputs": [parcel], "time": 1000 + n % 40})
        steps.append(
            {"component": "bin" if is_lost else "van", "ends": [parcel["id"]], "failed": is_lost, "time": 2000}
        )
    warehouse.add(steps)
    cause = warehouse.explain(outcome="lost").causes[0]
    assert cause.text.startswith("all 38 compared, out of 40, have size = large")
