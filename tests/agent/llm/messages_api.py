"""Anthropic's Messages API."""

import json
import re
from itertools import accumulate
from typing import ClassVar

from anthropic.types.beta.message_create_params import MessageCreateParamsNonStreaming

from tests.agent.llm.server import (
    KEY,
    OUTPUT_TOKENS,
    Provider,
    require,
    require_tool,
    spelled,
    tokens_in,
)

MOST_BREAKPOINTS = 4
SHORTEST_CACHED = 1_024


class MessagesAPI(Provider):
    model = "anthropic:claude-sonnet-5-5"
    key_variable = "ANTHROPIC_API_KEY"
    path = "/v1/messages"
    request_type = MessageCreateParamsNonStreaming
    conversation = "messages"
    failures: ClassVar = {
        "filtered": (400, "invalid_request_error", "Output blocked by content filtering policy"),
        "forbidden": (403, "permission_error", "Blocked."),
        "bad request": (400, "invalid_request_error", "The request is not valid."),
        "too long": (400, "invalid_request_error", "prompt is too long: 210000 tokens > 200000"),
        "no credit": (400, "invalid_request_error", "Your credit balance is too low."),
        "bad key": (401, "authentication_error", f"invalid x-api-key {KEY}"),
        "no such model": (404, "not_found_error", "model: claude-sonnet-5-5"),
        "rate limit": (429, "rate_limit_error", "This would exceed your rate limit."),
        "server error": (500, "api_error", "Internal server error"),
        "overload": (529, "overloaded_error", "Overloaded"),
    }

    @property
    def environment(self):
        return {"DESK_MODEL": self.model, "ANTHROPIC_BASE_URL": self.origin, self.key_variable: KEY}

    def is_authorised(self, headers):
        return headers["x-api-key"] == KEY or headers["Authorization"] == f"Bearer {KEY}"

    def error(self, kind, message):
        return {"type": "error", "error": {"type": kind, "message": message}}

    def check(self, headers, body):
        require(headers["anthropic-version"], "anthropic-version is required")
        require(body["model"] and body["max_tokens"] > 0, "model and max_tokens are required")
        require(not body.get("stream"), "this server does not stream")
        for tool in body["tools"]:
            require_tool(tool["name"], tool["input_schema"])
        marks = sum("cache_control" in block for block in [body, *_blocks(body)])
        require(marks <= MOST_BREAKPOINTS, "too many cache breakpoints")
        roles = [message["role"] for message in body["messages"]]
        require(set(roles) <= {"user", "assistant"}, "no such role")
        require(roles[0] == roles[-1] == "user", "the user speaks first and last")
        awaited, seen = [], set()
        for message in body["messages"]:
            blocks = _listed(message["content"])
            require(
                blocks and all(block.get("text", "-").strip() for block in blocks), "no content"
            )
            results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
            require(sorted(results) == sorted(awaited), "each call needs its result straight after")
            require(not results or message["role"] == "user", "results come from the user")
            first = blocks[: len(results)]
            require(all(block["type"] == "tool_result" for block in first), "results come first")
            calls = [block for block in blocks if block["type"] == "tool_use"]
            for call in calls:
                require(isinstance(call["input"], dict), "a call's input is an object")
                require(re.fullmatch(r"[\w-]+", call["id"]) and call["id"] not in seen, "bad id")
                seen.add(call["id"])
            awaited = [call["id"] for call in calls]

    def answer(self, body, answer):
        content = [{"type": "text", "text": answer.text}] if answer.text else []
        for call in answer.calls:
            # This API parses arguments itself, so text that is not JSON can only arrive in a field.
            given = call.arguments if isinstance(call.arguments, dict) else {"_": call.arguments}
            call_id = f"toolu_{next(self._ids)}"
            content.append({"type": "tool_use", "id": call_id, "name": call.name, "input": given})
        usual = "tool_use" if answer.calls else "end_turn"
        endings = {"": usual, "cut off": "max_tokens", "refused": "refusal"}
        return {
            "id": f"msg_{next(self._ids)}",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": endings.get(answer.ending, answer.ending),
            "stop_sequence": None,
            "usage": self._usage(body),
        }

    def _usage(self, body):
        """Only a breakpoint writes, and only the same bytes up to one are read."""
        blocks = _blocks(body)
        bare = (
            {name: block[name] for name in block if name != "cache_control"} for block in blocks
        )
        prefixes = list(accumulate(map(spelled, bare)))
        marked = [
            prefix
            for prefix, block in zip(prefixes, blocks, strict=True)
            if "cache_control" in block and tokens_in(prefix) >= SHORTEST_CACHED
        ]
        cacheable = max(map(tokens_in, marked), default=0)
        hits = (tokens_in(prefix) for prefix in prefixes if prefix in self._cache)
        read = max((hit for hit in hits if hit <= cacheable), default=0)
        self._cache.update(marked)
        return {
            "input_tokens": tokens_in(prefixes[-1]) - cacheable,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": cacheable - read,
            "output_tokens": OUTPUT_TOKENS,
        }

    def preamble(self, body):
        return spelled([body["tools"], body["system"]])

    def most_tokens(self, body):
        return body["max_tokens"]

    def said(self, body):
        blocks = (block for message in body["messages"] for block in _listed(message["content"]))
        return [block["text"] for block in blocks if block["type"] == "text"]

    def results(self, body):
        results = (block for block in _blocks(body) if block.get("type") == "tool_result")
        return [json.loads(_listed(block["content"])[0]["text"]) for block in results]


def _listed(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _blocks(body):
    """In the order in which they are cached."""
    said = (block for message in body["messages"] for block in _listed(message["content"]))
    return [*body["tools"], *_listed(body.get("system", [])), *said]
