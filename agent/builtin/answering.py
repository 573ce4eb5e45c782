"""One turn of the built-in engine: what it knows, its tools, and the reply as it is written."""

from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, field
from typing import NoReturn, Protocol

from agent.builtin import replies
from agent.builtin.memory import Memory, Point
from agent.builtin.notes import Handover
from agent.language.reading import Mention, Reading
from agent.tools.facts import Facts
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
    paragraphs: list[str] = field(default_factory=list)
    has_cards: bool = False
    offered: set[str] = field(default_factory=set)
    """The kinds of debt in `also_owed` that the reply has dealt with."""
    needs_buttons: bool = False

    @property
    def text(self) -> str:
        """All that they wrote."""
        return "\n".join(reading.text for reading in self.readings)

    def use(self, name: str, /, **arguments: object) -> Facts:
        result = self.tools(name, **arguments)
        self.has_cards |= "offers" in result
        return result

    def say(self, *sentences: str | None) -> None:
        """Add a paragraph, unless it is empty or the reply already has it."""
        paragraph = " ".join(filter(None, sentences)).strip()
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
