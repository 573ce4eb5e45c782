"""One turn of the built-in engine: what it knows, its tools, and the reply as it is written."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import NoReturn, Protocol

from agent.builtin import notes, replies, timing
from agent.builtin.memory import Memory, Point, Share
from agent.builtin.notes import Handover
from agent.language import glossing
from agent.language.reading import Mention, Reading
from agent.tools.facts import Facts
from rebooking.core.phrases import joined
from review.models import MAX_MESSAGE_LENGTH


class Tools(Protocol):
    def __call__(self, name: str, /, **arguments: object) -> Facts:
        """Run a tool and return its result. It does not return if the tool hands over."""


@dataclass
class Answering:
    """The state of a turn. `memory` is changed in place."""

    readings: list[Reading]
    """The unanswered messages, oldest first."""
    mentions: Callable[[Reading, Collection[str]], list[Mention]]
    booking: Facts
    memory: Memory
    tools: Tools
    earlier: Callable[[int], list[Reading]]
    """Reads so many of the messages before the last reply, oldest first."""
    last_names: dict[int, str] = field(default_factory=dict)
    """Those that the passenger has written in the conversation, by position."""
    part: Share = field(default_factory=Share)
    """The part of the booking that `booking` now describes."""
    skipped: list[tuple[Reading, int, int]] = field(default_factory=list)
    """Stretches of the messages whose times and places are not wishes."""
    paragraphs: list[str] = field(default_factory=list)
    has_cards: bool = False
    offered: set[str] = field(default_factory=set)
    """The kinds of debt in `also_owed` that the reply has dealt with."""
    needs_buttons: bool = False

    @property
    def text(self) -> str:
        """All that they wrote."""
        return "\n".join(reading.text for reading in self.readings)

    @property
    def english(self) -> str:
        """All that they wrote, with a gloss in place of what is in another language."""
        return "\n".join(glossing.in_english(reading, [])[0].text for reading in self.readings)

    def messages(self) -> list[tuple[Reading, list[Mention]]]:
        """Return each message in English or as a gloss, with its days, times and places."""
        found = (glossing.in_english(*message) for message in self.as_written())
        return [(reading, timing.with_bare_hours(reading.text, its)) for reading, its in found]

    def as_written(self) -> list[tuple[Reading, list[Mention]]]:
        """Return each message with those of its days, times and places that are not skipped."""
        journeys = filter(None, [self.booking["journey_to_rebook"], self.booking["later_journey"]])
        near = {
            code
            for journey in journeys
            for code in (journey["from"], journey["to"], *journey["near_from"], *journey["near_to"])
        }

        def counts(reading: Reading, mention: Mention) -> bool:
            return not any(one is reading and mention.overlaps(a, b) for one, a, b in self.skipped)

        return [(r, [m for m in self.mentions(r, near) if counts(r, m)]) for r in self.readings]

    @contextmanager
    def about(self, part: Share) -> Iterator[None]:
        """Have `booking` describe only this part of the booking, within the block."""
        whole = self.booking
        if part.arguments:
            self.booking, self.part = self.use("get_booking", **part.arguments), part
            if "error" in self.booking:
                self.hand_over(notes.refusal("part of the booking", self.booking))
        yield
        self.booking, self.part = whole, Share()

    def may_serve_the_part(self) -> bool:
        """Whether the rules let this part be served alone. If not, say why or hand over."""
        gone = [one for one in self.booking["passengers"] if one.get("no_longer_flies")]
        if gone := [one["position"] for one in gone if one["position"] in self.part.passengers]:
            self.say_it_cannot(
                replies.requests(self.booking) or replies.no_flights(self.booking, gone)
            )
        elif why := self.booking.get("cannot_divide"):
            if not self.booking["may_divide"]:
                self.hand_over(notes.NOT_DIVIDED_HERE)
            self.say_it_cannot(replies.cannot_divide(why))
        else:
            return True
        self.memory.flying = frozenset()
        return False

    def use(self, name: str, /, **arguments: object) -> Facts:
        result = self.tools(name, **arguments)
        self.has_cards |= "offers" in result
        return result

    @property
    def open_choices(self) -> list[Facts]:
        """The cards that await an answer, less meals and hotels, which settle nothing."""
        return [card for card in self.booking["offers_awaiting_an_answer"] if "care" not in card]

    def say(self, *sentences: str | None) -> None:
        """Add a paragraph, unless it is empty or the reply already has it."""
        paragraph = joined(filter(None, sentences))
        if paragraph and paragraph not in self.paragraphs:
            self.paragraphs.append(paragraph)

    def has_said(self, words: str) -> bool:
        return any(words in paragraph for paragraph in self.paragraphs)

    def say_it_cannot(self, sentence: str) -> None:
        """Say that part of the request is beyond the assistant, and give them the buttons."""
        self.say(sentence)
        self.needs_buttons = True

    def once(self, point: Point, sentence: str) -> str:
        """Return the sentence, or "" if that point has been made before."""
        if not sentence or point in self.memory.said:
            return ""
        self.memory.said.add(point)
        return sentence

    def open(self) -> None:
        """Begin as any offer must: with what went wrong, and their right to a refund (spec 6.3)."""
        refund = "" if self.memory.refuses_a_refund else replies.right_to_refund(self.booking)
        sorry = self.once(Point.SORRY, replies.sorry(self.booking))
        self.say(sorry, self.once(Point.REFUND, refund))

    def quote(self, question: str = "") -> bool:
        """Quote the passage that best answers a question, by default theirs, if there is one."""
        found = self.use("search_articles", question=(question or self.text)[:MAX_MESSAGE_LENGTH])
        for passage in found.get("passages", [])[:1]:
            self.say(replies.quotation(passage, self.booking["laws"]))
        return bool(found.get("passages"))

    def hand_over(self, handover: Handover) -> NoReturn:
        self.use("hand_over", **asdict(handover))
        raise AssertionError("The hand-over was refused.")
