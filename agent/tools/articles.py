from pydantic import Field

from agent.language import loading, retrieval
from agent.models import Turn
from agent.tools import boundary
from agent.tools.base import Tool
from agent.tools.facts import Facts
from rebooking.core import jobs
from rebooking.models import Booking

_CITED = ("slug", "version", "title", "heading", "text")


class SearchArticles(Tool):
    """Passages of the airline's policy articles that answer a question. None means nothing fits."""

    name = "search_articles"
    spec = "5.2"
    returns = {"passages": boundary.PASSAGE, **boundary.values("note")}

    question: str = Field(min_length=1, max_length=2_000)

    def run(self, turn: Turn, booking: Booking) -> Facts:
        found = retrieval.search(self.question, loading.embedder())
        if not found:
            return {"passages": [], "note": "Nothing fits. Do not answer from memory."}
        for passage in found:
            source = {name: getattr(passage, name) for name in _CITED}
            turn.sources += [source] if source not in turn.sources else []
        jobs.still_leased(turn).update(sources=turn.sources)
        return {
            "passages": [{name: getattr(each, name) for name in boundary.PASSAGE} for each in found]
        }
