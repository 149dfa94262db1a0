"""Two runs of one job that differ, to be compared."""

import pandas

from provhouse.capture import Recorder


def add_reported(warehouse, job, error):
    """Two OpenLineage runs of 30 seconds, of which the second fails."""

    def event(number, state, **more):
        return {
            "eventType": state,
            "eventTime": f"2026-01-05T12:0{number}:{'00' if state == 'START' else '30'}Z",
            "producer": "https://example.org",
            "run": {"runId": f"0190c0de-0000-7000-8000-00000000000{number}", **more},
            "job": {"namespace": "views", "name": job, "facets": {"sql": {"query": "select 1 as total"}}},
            "inputs": [{"namespace": "postgres://views", "name": "db.sales"}],
            "outputs": [{"namespace": "postgres://views", "name": "db.totals"}],
        }

    facets = {"errorMessage": {"message": error, "programmingLanguage": "SQL"}}
    events = [event(1, "START"), event(1, "COMPLETE"), event(2, "START"), event(2, "FAIL", facets=facets)]
    assert not warehouse.add(events, origin="views").rejected


def add_tracked(warehouse):
    """Two pandas runs called `nightly`. `box:2` weighs more in the second, so `van:b` goes from 7 kg to 14."""
    with Recorder(warehouse) as recorder:
        for weight in (2, 9):
            with recorder.run("nightly") as run:
                boxes = pandas.DataFrame({"n": [1, 2, 3], "van": ["a", "b", "b"], "kg": [None, weight, 5]})
                boxes = run.track(boxes, "box", key="n")
                run.output(boxes.dropna().groupby("van").agg(kg=("kg", "sum")).reset_index(), "van", key="van")
