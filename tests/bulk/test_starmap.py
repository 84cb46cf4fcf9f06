"""A row whose fields have names is matched to the parameters by name."""

import sqlite3
from collections import namedtuple
from contextlib import closing

import pandas as pd
import pytest

from llmdef import llm_function
from llmdef.testing import script


class Desk:
    @llm_function(model="openai/m")
    def route(self, origin: str, destination: str = "home") -> str:
        """{origin} to {destination}"""


def routes(rows):
    with script(lambda request: request["messages"][-1]["content"]):
        return [call.value for call in Desk().route.starmap(rows)]


def named(fields, *values):
    return [namedtuple("Row", fields)(*values)]


FRAME = pd.DataFrame({"destination": ["Rome"], "origin": ["Oslo"]})


@pytest.mark.parametrize(
    "rows",
    [
        named("destination origin", "Rome", "Oslo"),
        named("Destination ORIGIN", "Rome", "Oslo"),
        named("start end", "Oslo", "Rome"),
        named("origin end", "Oslo", "Rome"),
        list(FRAME.itertuples()),
        list(FRAME.itertuples(index=False)),
        list(FRAME.set_index("origin").itertuples()),
        [row for _, row in FRAME.iterrows()],
        FRAME.to_records(index=False),
        FRAME[["origin", "destination"]].to_numpy(),
    ],
)
def test_arguments_are_never_swapped(rows):
    assert routes(rows) == ["Oslo to Rome"]


def test_a_database_row_goes_by_its_columns():
    with closing(sqlite3.connect(":memory:")) as db:
        db.row_factory = sqlite3.Row
        assert routes(db.execute("select 'Rome' destination, 'Oslo' origin")) == ["Oslo to Rome"]


def test_a_frame_s_index_takes_no_parameter_s_place():
    assert routes(FRAME[["origin"]].itertuples()) == ["Oslo to home"]


@pytest.mark.parametrize("rows", [named("destination start", "Rome", "Oslo"), [{"Oslo", "Rome"}]])
def test_a_row_with_no_sure_order_is_refused(rows):
    with pytest.raises(TypeError, match="starmap"):
        routes(rows)


def test_a_dict_s_keys_may_be_spelt_as_a_file_s_header_has_them():
    assert routes([{"\ufeffOrigin": "Oslo", " Destination": "Rome"}]) == ["Oslo to Rome"]
