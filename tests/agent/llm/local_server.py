"""A compatible server for an open model, as strict as Gemma's and Mistral's chat templates."""

from typing import ClassVar

from tests.agent.llm.chat_completions import ChatCompletions
from tests.agent.llm.server import require, spelled, tokens_in


class LocalServer(ChatCompletions):
    model = "openai:mistral-small"
    failures: ClassVar = ChatCompletions.failures | {
        "too long": (400, "exceed_context_size_error", "400", "The request exceeds the context."),
        "no tools": (400, "api_error", None, "library/gemma3:4b does not support tools"),
    }
    context = 16_384
    """In tokens. Like Ollama, it drops the oldest messages that do not fit, and says nothing."""
    reads_tools = True

    def check(self, headers, body):
        super().check(headers, body)
        spoken = [
            message["role"]
            for message in body["messages"][1:]
            if message["role"] != "tool" and not message.get("tool_calls")
        ]
        taking_turns = ["user", "assistant"] * (len(spoken) // 2) + ["user"]
        require(spoken == taking_turns, "roles must alternate user/assistant/user/assistant/...")

    def answer(self, body, answer):
        system, *rest = body["messages"]
        tools = body["tools"] if self.reads_tools else []
        while rest[1:] and tokens_in(spelled([tools, system, *rest])) > self.context:
            rest.pop(0)
        return super().answer(body | {"tools": tools, "messages": [system, *rest]}, answer)

    def most_tokens(self, body):
        return body["max_tokens"]
