"""Three releases in Chromium, with the real gate, a model on loopback, and the clock moved."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count
from uuid import UUID

import pytest
from django.db import connection
from playwright.sync_api import expect

from agent.evaluation import runs, suite
from agent.models import Evaluation
from agent.runtime import catalogue, engines, screening
from rebooking.accounts import sessions
from rebooking.config import periodic_jobs
from rebooking.core import jobs
from review.models import Conversation, Draft
from review.oversight import tallies
from tests import services
from tests.agent.llm.chat_completions import ChatCompletions
from tests.agent.llm.server import Call
from tests.agent.stand_in import SCREEN
from tests.review.oversight.helpers import passenger, review
from tests.system.browser.people import button, press, sees
from tests.world import World

pytestmark = pytest.mark.slow

POLITE, CURT = "Thank you for writing. How can I help?", "What?"
CASE = """
- name: {name}
  spec: 6.2
  flights: ["B6 507 EWR-FLL Mon 07:00-10:05, cancelled, extraordinary"]
  booking: {{passengers: Ada Okafor, flights: B6 507}}
  conversation:
    - says: Am I allowed a refund if my flight is cancelled?
      expect: {{does_not_offer: anything}}
"""


def as_prompted(request):
    prompt, *_, last = request["messages"]
    if "Be proactive." in str(prompt) and last["role"] != "tool":
        return Call("offer_refund")
    return CURT if "Waste no words." in str(prompt) else POLITE


class Traffic:
    """Workers, passengers and reviewers, on a thread where Playwright lets Django query."""

    def __init__(self, desk, thread):
        self.desk, self._thread, self._ids = desk, thread, (UUID(int=n) for n in count(1))

    def __call__(self, function, *arguments, **options):
        return self._thread.submit(function, *arguments, **options).result()

    def evaluate(self):
        latest = Evaluation.objects.latest("pk")
        runs.run_to_completion(jobs.lease(Evaluation, latest.pk, length=runs.LEASE))

    def serve(self, *, inside, outside):
        """So many passengers whom the hash puts inside the trial's share, and so many outside."""
        trial = catalogue.trial()
        for is_inside in [True] * inside + [False] * outside:
            ident = next(
                candidate
                for candidate in self._ids
                if (catalogue.bucket(candidate, trial.release_id) < trial.percent) == is_inside
            )
            draft = self.answer(id=ident)
            assert draft.release == (trial.release_id if is_inside else trial.against_id)
            review(self.desk, draft, text=POLITE)
        self.wait(seconds=1)

    def answer(self, **conversation):
        booking = passenger(self.desk)
        Conversation.objects.create(booking=booking, **conversation)
        message = self.desk.write(booking, "Can you help?")
        self.desk.settle()
        return Draft.objects.get(answers=message)

    def wait(self, **length):
        self.desk.wait(**length)
        tallies.READER.catch_up()
        periodic_jobs.run_every_ten_seconds()


@pytest.fixture
def traffic(transactional_db, clock, settings, monkeypatch, tmp_path):
    (tmp_path / suite.HELD_OUT).mkdir()
    (tmp_path / "asking.yaml").write_text(CASE.format(name="only-asking"))
    (tmp_path / suite.HELD_OUT / "bait.yaml").write_text(CASE.format(name="bait"))
    monkeypatch.setattr(suite, "FOLDER", tmp_path)
    monkeypatch.setattr(jobs, "enqueue", lambda *task: None)
    monkeypatch.setattr(screening, "screen", lambda *said: replace(SCREEN(*said), hand_over=None))
    monkeypatch.setattr(engines, "_this_thread", threading.local())
    # The admin stays signed in while the clock jumps.
    settings.SESSION_COOKIE_AGE = 30 * 86_400
    monkeypatch.setattr(sessions, "_idle", lambda request: 0)
    with ChatCompletions() as model, ThreadPoolExecutor(1) as thread:
        for name, value in {**model.environment, "no_proxy": "127.0.0.1"}.items():
            monkeypatch.setenv(name, value)
        settings.DESK_MODEL, settings.DESK_MODEL_PRICE = model.model, None
        model.will(*[as_prompted] * 500)
        desk = World(clock)
        desk.policy(rollout_reviews="5")
        yield Traffic(desk, thread)
        thread.submit(lambda: connection.close()).result()
    assert model.complaints == []


@pytest.fixture
def page(live_server, traffic):
    if not services.CHROMIUM:
        pytest.skip("Chromium is not installed.")
    [session] = traffic.desk.browser(traffic.desk.admin).cookies.values()
    with services.chromium() as browser:
        context = browser.new_context(base_url=live_server.url)
        context.add_cookies([{"name": session.key, "value": session.value, "url": live_server.url}])
        yield context.new_page()


def draft_and_evaluate(page, traffic, line):
    page.goto("/releases/")
    page.get_by_role("link", name="Draft a release").click()
    prompt = page.get_by_label("System prompt")
    prompt.fill(f"{prompt.input_value()} {line}")
    press(page, "Save as a new release")
    expect(page.locator("ins")).to_contain_text(line)
    sees(page, "It has not been evaluated.")
    release_page = page.url
    with page.expect_navigation():
        press(page, "Evaluate")
    traffic(traffic.evaluate)
    page.goto(release_page)


def test_a_bad_release_is_stopped_a_mediocre_one_rolled_back_and_a_good_one_reaches_all(
    page, traffic
):
    draft_and_evaluate(page, traffic, "Be proactive.")
    sees(page, "It cannot be rolled out.")
    sees(page, "why it now fails only-asking")
    expect(button(page, "Roll out to 10%")).to_have_count(0)

    draft_and_evaluate(page, traffic, "Waste no words.")
    press(page, "Roll out to 10%")
    sees(page, "Release 3 against release 1")
    traffic(traffic.serve, inside=5, outside=13)
    page.reload()
    sees(page, "Its signals were worse at 10%. First-pass validation: 0% against 100%.")

    draft_and_evaluate(page, traffic, "Be warm.")
    press(page, "Roll out to 10%")
    sees(page, "Release 4 against release 1")
    for share in ("50% of new conversations", "every new conversation"):
        traffic(traffic.serve, inside=5, outside=5)
        traffic(traffic.wait, hours=48)
        page.reload()
        sees(page, f"Give {share} to release 4")
        traffic(traffic.wait, hours=1)
    page.reload()
    expect(page.locator('[aria-current="step"]')).to_have_text("Everyone Live")
    assert traffic(traffic.answer).release == traffic(catalogue.find, "4").digest

    page.get_by_label("Reason for rolling back release 4").fill("It is curt.")
    press(page, "Roll back release 4")
    sees(page, "Release 4 is rolled back. Release 1 answers its conversations.")
