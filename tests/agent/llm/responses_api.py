"""OpenAI's Responses API, with a model that reasons before each answer."""

import json

from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming

from tests.agent.llm.chat_completions import ChatCompletions
from tests.agent.llm.server import OUTPUT_TOKENS, require, require_tool, spelled

_INCOMPLETE = {"cut off": "max_output_tokens"}


class ResponsesAPI(ChatCompletions):
    """It shares its key, errors and cache with Chat Completions."""

    model = "openai:gpt-5.5"
    path = "/v1/responses"
    request_type = ResponseCreateParamsNonStreaming
    conversation = "input"

    def check(self, headers, body):
        require(not body.get("stream"), "this server does not stream")
        require(body.get("max_output_tokens", 16) >= 16, "max_output_tokens is too low")
        for tool in body["tools"]:
            require_tool(tool["name"], tool["parameters"])
        awaited, before = [], {}
        for item in body["input"]:
            if item.get("type") == "function_call_output":
                require(item["call_id"] in awaited, "a result must follow its call")
                awaited.remove(item["call_id"])
            elif item.get("type") == "function_call":
                require(before.get("role") != "user" or not item.get("id"), "reasoning is missing")
                awaited.append(item["call_id"])
            elif item.get("type") == "reasoning":
                is_sealed = item.get("encrypted_content") == f"sealed {item['id']}"
                require(is_sealed or body.get("store", True), "that reasoning was not stored")
            else:
                require(not awaited, "each call needs its result")
            before = item
        require(not awaited, "each call needs its result")

    def answer(self, body, answer):
        number = next(self._ids)
        thought = {"id": f"rs_{number}", "encrypted_content": f"sealed rs_{number}", "summary": []}
        output = [{"type": "reasoning", **thought}]
        if answer.text:
            words = {"type": "output_text", "text": answer.text, "annotations": []}
            if answer.ending == "refused":
                words = {"type": "refusal", "refusal": answer.text}
            message = {"id": f"msg_{number}", "role": "assistant", "status": "completed"}
            output.append({"type": "message", **message, "content": [words]})
        for call in map(self._call, answer.calls):
            ids = {"id": f"fc_{next(self._ids)}", "call_id": call["id"]}
            output.append({"type": "function_call", **ids, **call["function"]})
        status = {"cut off": "incomplete", "error": "failed"}.get(answer.ending, "completed")
        reason = _INCOMPLETE.get(answer.ending)
        read, cached = self._read([body["tools"], *body["input"]])
        return {
            "id": f"resp_{number}",
            "object": "response",
            "created_at": 1_800_000_000.0,
            "model": body["model"],
            "status": status,
            "incomplete_details": reason and {"reason": reason},
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": read,
                "input_tokens_details": {"cached_tokens": cached, "cache_write_tokens": 0},
                "output_tokens": OUTPUT_TOKENS,
                "output_tokens_details": {"reasoning_tokens": OUTPUT_TOKENS // 2},
                "total_tokens": read + OUTPUT_TOKENS,
            },
        }

    def preamble(self, body):
        return spelled([body["tools"], body["input"][0]])

    def most_tokens(self, body):
        return body["max_output_tokens"]

    def said(self, body):
        spoken = (item for item in body["input"] if item.get("role") in ("user", "assistant"))
        return [_text_of(item["content"]) for item in spoken]

    def results(self, body):
        results = (item for item in body["input"] if item.get("type") == "function_call_output")
        return [json.loads(item["output"]) for item in results]


def _text_of(content):
    return content if isinstance(content, str) else "".join(part["text"] for part in content)
