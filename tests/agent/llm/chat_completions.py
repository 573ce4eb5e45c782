"""OpenAI's Chat Completions."""

import json
from itertools import accumulate
from typing import ClassVar

from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming

from tests.agent.llm.server import (
    KEY,
    OUTPUT_TOKENS,
    Provider,
    require,
    require_tool,
    spelled,
    tokens_in,
)

SHORTEST_CACHED = 1_024
_INVALID = "invalid_request_error"


class ChatCompletions(Provider):
    model = "openai-chat:gpt-4.1"
    key_variable = "OPENAI_API_KEY"
    path = "/v1/chat/completions"
    request_type = CompletionCreateParamsNonStreaming
    conversation = "messages"
    failures: ClassVar = {
        "filtered": (400, _INVALID, "invalid_prompt", "Potentially violating our usage policy."),
        "filtered by Azure": (400, _INVALID, "content_filter", "The response was filtered."),
        "forbidden": (403, _INVALID, None, "Blocked."),
        "bad request": (400, _INVALID, None, "The request is not valid."),
        "too long": (400, _INVALID, "context_length_exceeded", "Over the maximum context length."),
        "bad key": (401, _INVALID, "invalid_api_key", f"Incorrect API key provided: {KEY}"),
        "no such model": (404, _INVALID, "model_not_found", "The model does not exist."),
        "no credit": (429, "insufficient_quota", "insufficient_quota", "You exceeded your quota."),
        "rate limit": (429, "requests", "rate_limit_exceeded", "Rate limit reached."),
        "server error": (500, "server_error", None, "The server had an error."),
        "overload": (503, "server_error", None, "The engine is currently overloaded."),
    }

    @property
    def environment(self):
        base = f"{self.origin}/v1"
        return {"DESK_MODEL": self.model, "OPENAI_BASE_URL": base, self.key_variable: KEY}

    def is_authorised(self, headers):
        return headers["Authorization"] == f"Bearer {KEY}"

    def error(self, kind, code, message):
        return {"error": {"type": kind, "code": code, "param": None, "message": message}}

    def check(self, headers, body):
        require(body["model"] and body["messages"], "model and messages are required")
        require(not body.get("stream"), "this server does not stream")
        require('"cache_control"' not in spelled(body), "cache_control is another API's")
        for tool in body["tools"]:
            require(tool["type"] == "function", "no such kind of tool")
            require_tool(tool["function"]["name"], tool["function"]["parameters"])
        awaited = []
        for message in body["messages"]:
            if message["role"] == "tool":
                require(message["tool_call_id"] in awaited, "a result must follow its call")
                awaited.remove(message["tool_call_id"])
                continue
            require(message["role"] in ("system", "developer", "user", "assistant"), "no such role")
            require(not awaited, "each call needs its result straight after")
            calls = message.get("tool_calls", [])
            require(calls or message["content"] is not None, "no content")
            require(all(isinstance(call["function"]["arguments"], str) for call in calls), "text")
            awaited = [call["id"] for call in calls]
        require(not awaited, "each call needs its result straight after")

    def answer(self, body, answer):
        message = {"role": "assistant", "content": answer.text or None, "refusal": None}
        if answer.ending == "refused":
            message |= {"content": None, "refusal": answer.text}
        elif answer.calls:
            message["tool_calls"] = [self._call(call) for call in answer.calls]
        usual = "tool_calls" if "tool_calls" in message else "stop"
        ending = {"": usual, "refused": usual, "cut off": "length"}.get(
            answer.ending, answer.ending
        )
        return {
            "id": f"chatcmpl-{next(self._ids)}",
            "object": "chat.completion",
            "created": 1_800_000_000,
            "model": body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": ending}],
            "usage": self._usage(body),
        }

    def _call(self, call):
        text = call.arguments if isinstance(call.arguments, str) else spelled(call.arguments)
        function = {"name": call.name, "arguments": text}
        return {"id": f"call_{next(self._ids)}", "type": "function", "function": function}

    def _usage(self, body):
        read, cached = self._read([body["tools"], *body["messages"]])
        return {
            "prompt_tokens": read,
            "completion_tokens": OUTPUT_TOKENS,
            "total_tokens": read + OUTPUT_TOKENS,
            "prompt_tokens_details": {"cached_tokens": cached},
        }

    def _read(self, parts):
        """Count the tokens, and those that were cached. Any long enough prefix is, unasked."""
        prefixes = list(accumulate(map(spelled, parts)))
        cached = max((tokens_in(prefix) for prefix in prefixes if prefix in self._cache), default=0)
        self._cache.update(prefix for prefix in prefixes if tokens_in(prefix) >= SHORTEST_CACHED)
        return tokens_in(spelled(parts)), cached

    def preamble(self, body):
        return spelled([body["tools"], body["messages"][0]])

    def most_tokens(self, body):
        return body["max_completion_tokens"]

    def said(self, body):
        spoken = (
            message for message in body["messages"] if message["role"] in ("user", "assistant")
        )
        return [message["content"] for message in spoken if message["content"]]

    def results(self, body):
        return [
            json.loads(message["content"])
            for message in body["messages"]
            if message["role"] == "tool"
        ]
