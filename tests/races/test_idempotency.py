"""A client that retries before its first request has been answered."""

from functools import partial

import pytest
from django.db import IntegrityError
from rest_framework.response import Response

from rebooking.core.models import ApiKey
from rebooking.integrations import api

pytestmark = pytest.mark.postgresql


@pytest.fixture
def post_twice(desk, race):
    desk.api()
    acts = []

    def act():
        acts.append(len(acts) + 1)
        return Response({"act": acts[-1]})

    def post_twice():
        post = partial(api.run_once, ApiKey.objects.get(), "k", b"{}", act)
        _, second = race(post, post, pause_after="rest_framework.renderers.JSONRenderer.render")
        return acts, second

    return post_twice


def test_the_retry_waits_for_the_first_answer(post_twice):
    acts, second = post_twice()
    assert (acts, second.data) == ([1], {"act": 1})


def test_without_the_lock_it_acts_again_and_only_a_constraint_undoes_that(post_twice, unlock):
    unlock("rebooking.integrations.api")
    acts, second = post_twice()
    assert (acts, type(second)) == ([1, 2], IntegrityError)
