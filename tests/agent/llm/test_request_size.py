"""Every request carries the tools and the record, so neither says what a model has no use for."""

import json

import pytest

from agent.runtime import context
from agent.tools import facts
from agent.tools.manifest import MANIFEST


@pytest.mark.parametrize("definition", MANIFEST.definitions, ids=MANIFEST.tools)
def test_a_schema_has_every_argument_and_no_waste(definition):
    schema, fields = definition.parameters_json_schema, MANIFEST.tools[definition.name].model_fields
    assert schema["properties"].keys() == fields.keys()
    assert schema.get("required", []) == [name for name in fields if fields[name].is_required()]
    # From a long maxLength, llama.cpp cannot build the grammar that keeps calls well formed.
    wasted = ('"title"', "null", "maxLength", "pattern", "exclusiveMaximum", '"default": ""')
    assert [word for word in wasted if word in json.dumps(schema)] == []


def test_a_default_that_a_model_could_not_guess_is_kept():
    [offering] = (tool for tool in MANIFEST.definitions if tool.name == "offer_flights")
    assert offering.parameters_json_schema["properties"]["hold"]["default"] is True


def test_the_record_leaves_out_what_is_empty_but_not_what_is_false_of_a_flight(desk):
    text = context.record_of(facts.of_booking(desk.booking())).parts[0].content
    record = json.loads(text.partition(": ")[2])

    assert not {"later_journey", "also_owed", "child_alone"} & record.keys()
    assert "null" not in text
    assert record["flights"][0]["has_left"] is False
