"""Compiles a `check` or an `expr` to the tree that the agent evaluates for each parsed row."""

import ast
from collections.abc import Mapping
from functools import lru_cache
from itertools import pairwise
from typing import Any

from tui_bench.core.errors import suggest
from tui_bench.core.plan import Expression
from tui_bench.profile.problems import BadValueError
from tui_bench.profile.values import label

_CONSTANTS = {"true": True, "false": False, "none": None, "null": None}
_FUNCTIONS = {"abs": (1, 1), "sqrt": (1, 1), "log": (1, 2), "round": (1, 2), "min": (2, 99), "max": (2, 99)}
_OPERATORS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.USub: "negate",
    ast.Not: "not",
    ast.And: "and",
    ast.Or: "or",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.In: "in",
    ast.Is: "==",
    ast.IsNot: "!=",
}
_ADVICE = "Use names, numbers, 'text', arithmetic, comparisons, `and`, `or`, `not` and `in`."


def compile_expression(text: str, values: Mapping[str, Any]) -> Expression:
    """`values` are the vars, axes and probes that a name falls back on."""
    try:
        return {"text": text.strip(), "tree": _tree(_parse(text), values)}
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise BadValueError(f"not an expression: {getattr(error, 'msg', error)}", _ADVICE) from error


@lru_cache(maxsize=64)
def _parse(text: str) -> ast.expr:
    return ast.parse(f"({text}\n)", mode="eval").body


def _tree(node: ast.expr, values: Mapping[str, Any]) -> list[Any]:
    def apply(kind: str, *operands: ast.expr) -> list[Any]:
        return [kind, *(_tree(operand, values) for operand in operands)]

    match node:
        case ast.Constant(value=str() | int() | float() | None as value):
            return ["const", value]
        case ast.Name(id=name) if name in _CONSTANTS:
            return ["const", _CONSTANTS[name]]
        case ast.Name() | ast.Attribute() if (name := ast.unparse(node)).replace(".", "_").isidentifier():
            return ["name", name, *_fallback(name, values)]
        case ast.List(elts=items) | ast.Tuple(elts=[_, *_] as items):
            return apply("list", *items)
        case ast.IfExp():
            return apply("if", node.test, node.body, node.orelse)
        case ast.BoolOp():
            return apply(_OPERATORS[type(node.op)], *node.values)
        case ast.UnaryOp() if type(node.op) in _OPERATORS:
            return apply(_OPERATORS[type(node.op)], node.operand)
        case ast.BinOp() if type(node.op) in _OPERATORS:
            return apply(_OPERATORS[type(node.op)], node.left, node.right)
        case ast.Compare():
            links = [
                ["not", apply("in", *pair)]
                if isinstance(op, ast.NotIn)
                else apply(_OPERATORS[type(op)], *pair)
                for op, pair in zip(node.ops, pairwise([node.left, *node.comparators]), strict=True)
            ]
            return links[0] if len(links) == 1 else ["and", *links]
        case ast.Call(func=ast.Name(id=name), keywords=[]):
            if name not in _FUNCTIONS:
                raise BadValueError(f"unknown function '{name}'", suggest(name, _FUNCTIONS), name)
            least, most = _FUNCTIONS[name]
            if not least <= len(node.args) <= most:
                raise BadValueError(
                    f"{name}() cannot take {len(node.args)} values", f"Give it {least}.", name
                )
            return apply(name, *node.args)
    raise BadValueError(f"`{ast.unparse(node)}` cannot stand in this expression", _ADVICE)


def _fallback(name: str, values: Mapping[str, Any]) -> list[Any]:
    value: Any = values
    for key in name.split("."):
        if not isinstance(value, Mapping) or key not in value:
            return []
        value = value[key]
    if isinstance(value, list):
        return [[label(item) for item in value]]
    return [None if value is None else label(value)]
