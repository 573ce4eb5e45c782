"""Generates the mutants of a file: each small wrong change that can be made to it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import libcst as cst
import libcst.matchers as m
from libcst.metadata import MetadataWrapper, ParentNodeProvider, PositionProvider
from mutmut.mutation.mutators import mutation_operators

_KINDS = {"number", "name", "operator", "operator.unary", "keyword", "match"}
"""The others reword messages, or put a None where mypy would refuse it."""
_A_QUERY = m.Call(func=m.Attribute(attr=m.Name("filter") | m.Name("exclude")) | m.Name("Q"))
_NOT_RUN = (cst.Annotation, cst.Decorator, cst.FormattedString)


@dataclass(frozen=True)
class Mutant:
    file: str
    lines: range
    """Those of the statement that it is in."""
    function: str
    """Empty for a table or a default, which is read only on import."""
    change: str
    source: str

    def __str__(self) -> str:
        return f"{self.file} {self.function}: {self.change}"


def mutants_of(file: Path) -> Iterator[Mutant]:
    wrapper = MetadataWrapper(cst.parse_module(file.read_text()))
    module, parents = wrapper.module, wrapper.resolve(ParentNodeProvider)
    places = wrapper.resolve(PositionProvider)

    def brief(node: cst.CSTNode) -> str:
        return " ".join(module.code_for_node(node).split())[:160]

    for node in sorted(
        places, key=lambda part: (places[part].start.line, places[part].start.column)
    ):
        around = [node]
        while around[-1] in parents:
            around.append(parents[around[-1]])
        if any(isinstance(part, _NOT_RUN) for part in around):
            continue
        functions = (part.name.value for part in around if isinstance(part, cst.FunctionDef))
        function = next(functions, "")
        if any(isinstance(part, cst.Param) for part in around):
            function = ""
        for changed in _changes(node):
            statement = next(part for part in around if _is_run_as_one(part, parents))
            place = places[statement]
            whole = brief(statement.deep_replace(node, changed))
            part = brief(parents[node]) if len(brief(node)) < 12 else brief(node)
            change = whole if len(whole) < 160 else f"{part} → {brief(changed)}"
            yield Mutant(
                str(file),
                range(place.start.line, place.end.line + 1),
                function,
                f"without {brief(node)}" if isinstance(changed, cst.Pass) else f"{change} ← {part}",
                module.deep_replace(node, changed).code,
            )


def _is_run_as_one(node: cst.CSTNode, parents: dict[cst.CSTNode, cst.CSTNode]) -> bool:
    is_heading = isinstance(parents.get(node), cst.If | cst.While | cst.For)
    return isinstance(node, cst.BaseSmallStatement | cst.BaseStatement) or is_heading


def _changes(node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    for node_type, kind, operator in mutation_operators:
        if kind in _KINDS and isinstance(node, node_type):
            yield from operator(node)
    if isinstance(node, cst.IfExp | cst.BooleanOperation):
        is_choice = isinstance(node, cst.IfExp)
        halves = (node.body, node.orelse) if is_choice else (node.left, node.right)
        yield from (
            half.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()]) for half in halves
        )
    if isinstance(node, cst.Raise) or m.matches(node, m.Expr(m.Call())):
        yield cst.Pass()
    if isinstance(node, cst.Call) and m.matches(node, _A_QUERY):
        for gone in node.args:
            yield node.with_changes(
                args=[argument for argument in node.args if argument is not gone]
            )
