"""SmolLM2-135M-Instruct on one thread, behind Chat Completions.

Its chat template has no place for tools, so they go into the system prompt, in the form that its
larger sibling was taught. Left alone it hardly ever calls one. Asked for as CALLING/TOOL, it
has its first answer begun for it as a call to that tool, and writes the arguments itself.
"""

import json
import re
import threading
from contextlib import suppress
from itertools import takewhile

from benchmarks._chat import Answer, Request, serve

WEIGHTS = "HuggingFaceTB/SmolLM2-135M-Instruct"
FREE, CALLING = "smollm2", "smollm2-calling"

ENOUGH_TOKENS = 30
"""After so many, a reply ends with its sentence."""
MAX_TOKENS = 80

_OPENING = '<tool_call>[{"name": "'
_HOW_TO_CALL = (
    "You have access to the following tools:\n<tools>{}</tools>\n\nTo call one, write only:\n"
    '<tool_call>[{{"name": "tool_name", "arguments": {{"argument": "value"}}}}]</tool_call>'
)
_CALL = re.compile(r'"name":\s*"([^"]*)"(?:\s*,\s*"(?:arguments|parameters)":\s*(.*))?', re.DOTALL)


class SmolLM:
    def __init__(self) -> None:
        import torch
        import transformers

        torch.set_num_threads(1)
        torch.manual_seed(0)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(WEIGHTS)
        self.model = transformers.AutoModelForCausalLM.from_pretrained(WEIGHTS, dtype=torch.float32)
        self.cache = transformers.DynamicCache()
        self.cached: list[int] = []
        self.lock = threading.Lock()

    def answer(self, request: Request) -> Answer:
        is_first_round = request["messages"][-1]["role"] == "user"
        model, _, tool = request["model"].partition("/")
        must_call = model == CALLING and is_first_round
        opening = f'{_OPENING}{tool}", "arguments": {{' if must_call else ""
        prompt = self.tokenizer.apply_chat_template(
            _as_plain_chat(request), tokenize=False, add_generation_prompt=True
        )
        read = self.tokenizer.encode(prompt + opening)
        with self.lock:
            text, written = self._write(read, opening)
        calls = _call_in(text)
        is_cut_off = written == MAX_TOKENS
        return Answer(None if calls else text, calls, is_cut_off, len(read), written)

    def _write(self, read: list[int], opening: str) -> tuple[str, int]:
        written: list[int] = []
        while True:
            written.append(self._next_token(read + written))
            text = opening + self.tokenizer.decode(written, skip_special_tokens=True)
            has_ended = written[-1] == self.tokenizer.eos_token_id or len(written) == MAX_TOKENS
            if "<tool_call>" in text:
                has_ended |= "</tool_call>" in text or 0 < text.count("{") == text.count("}")
            else:
                has_ended |= len(written) >= ENOUGH_TOKENS and text.endswith((".", "?", "!", "\n"))
            if has_ended:
                return text, len(written)

    def _next_token(self, tokens: list[int]) -> int:
        """Only what differs from the last call is read, or each round would take a minute."""
        import torch

        pairs = zip(self.cached, tokens[:-1], strict=False)
        same = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        if same < len(self.cached):
            self.cache.crop(same - len(self.cached))
        self.cached = tokens
        with torch.inference_mode():
            new = torch.tensor([tokens[same:]])
            logits = self.model(new, past_key_values=self.cache, logits_to_keep=1).logits[0, -1]
            return int(torch.multinomial(torch.softmax(logits / 0.5, dim=0), 1))


def _as_plain_chat(request: Request) -> list[dict[str, str]]:
    chat = []
    for message in request["messages"]:
        role, text = message["role"], message.get("content") or ""
        if isinstance(text, list):
            text = "".join(part["text"] for part in text)
        for call in message.get("tool_calls", []):
            name, arguments = call["function"]["name"], call["function"]["arguments"]
            text += f'{_OPENING}{name}", "arguments": {arguments}}}]</tool_call>'
        if role == "tool":
            role, text = "user", f"<tool_response>{text}</tool_response>"
        chat.append({"role": role, "content": text})
    tools = json.dumps([tool["function"] for tool in request["tools"]])
    chat[0]["content"] += "\n\n" + _HOW_TO_CALL.format(tools)
    return chat


def _call_in(text: str) -> list[tuple[str, str]]:
    """Nothing is repaired: a made-up name or broken arguments are the desk's to refuse."""
    if not (found := _CALL.search(text)):
        return []
    name, arguments = found[1], found[2] or "{}"
    with suppress(ValueError):
        arguments = arguments[: json.JSONDecoder().raw_decode(arguments)[1]]
    return [(name, arguments)]


if __name__ == "__main__":
    serve(SmolLM().answer)
