"""What a release consists of: a plain value, and the hashes that name it."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Self

BUILTIN = "builtin"
HASH_LENGTH = 12


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class Content:
    spec: str
    prompt: str
    skills: Mapping[str, str]
    """By name, in the order that the model reads them."""
    tools: tuple[Tool, ...]
    model: str
    settings: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def from_json(cls, text: str) -> Self:
        """The reverse of `to_json`. What people write goes through `checks` too."""
        parts = json.loads(text)
        return cls(**parts | {"tools": tuple(Tool(**tool) for tool in parts["tools"])})

    def to_json(self) -> str:
        return json.dumps(asdict(self), ensure_ascii=False)

    @cached_property
    def digest(self) -> str:
        texts = [self.spec, self.prompt, list(self.skills.items())]
        return _hash([*texts, self._tools, self.model, self.settings])

    @cached_property
    def tools_digest(self) -> str:
        return _hash(self._tools)

    @cached_property
    def instructions(self) -> str:
        """The same bytes in every request, so that a provider can cache them."""
        return "\n\n".join([self.prompt, *self.skills.values()])

    def has_words_of(self, other: "Content") -> bool:
        """Whether the same model reads the same words, and has the same tools.

        Spacing, the spec, and the names and order of skills are no new words. The built-in engine
        reads none at all.
        """
        if (self.model, self.tool_names) != (other.model, other.tool_names):
            return False
        return self.model == BUILTIN or self._words == other._words

    @property
    def _words(self) -> list[list[str]]:
        return sorted(text.split() for text in (self.prompt, *self.skills.values()))

    @property
    def tool_names(self) -> tuple[str, ...]:
        return tuple(tool.name for tool in self.tools)

    @property
    def _tools(self) -> list[dict[str, Any]]:
        return [asdict(tool) for tool in self.tools]


def _hash(value: object) -> str:
    canonical = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()[:HASH_LENGTH]
