"""An op's functions as torch.library operators. docs/torch.md is the manual."""

from __future__ import annotations

import functools
import re
import threading
from collections.abc import Callable
from itertools import count, takewhile
from os import PathLike
from typing import TYPE_CHECKING, Any

import torch
from torch.autograd import forward_ad

from . import Function, InvalidError, Op, _autograd, find_op, load_op
from ._autograd import Declaration, Gradients, Results, those_made
from .results import ArgumentSpec

__all__ = ["Operator", "Operators", "register"]

differentiable = functools.cache(_autograd.differentiable)

SCALAR_TYPES = {"int": "SymInt", "float": "float", "bool": "bool"}


def type_in_schema(argument: ArgumentSpec, place: int) -> str:
    if not argument.takes_tensors:
        return SCALAR_TYPES[argument.kind]
    alias = f"(a{place}!)" if argument.written and not argument.returned else ""
    return f"Tensor{alias}" + ("[]" if argument.kind == "tensor[]" else "?" * argument.optional)


def schema_of(declared: Declaration) -> str:
    # A schema allows defaults only at its end, and none for a list.
    defaulted = takewhile(
        lambda each: not each.required and each.kind != "tensor[]", reversed(declared.inputs)
    )
    defaults = {each.name: f"={each.default!r}" for each in defaulted}
    inputs = [
        f"{type_in_schema(each, place)} {each.name}{defaults.get(each.name, '')}"
        for place, each in enumerate(declared.inputs)
    ]
    outputs = ", ".join(type_in_schema(each, 0) for each in declared.outputs)
    return f"({', '.join(inputs)}) -> ({outputs})"


def empty_result(result: ArgumentSpec, model: torch.Tensor, inputs: list[Any]) -> torch.Tensor:
    like = result.dtype_of
    dtype = getattr(torch, result.dtypes[0]) if like is None else inputs[like].dtype
    return model.new_empty(model.shape[slice(*result.shape_axes)], dtype=dtype)


class Operator:
    """Called as the op's function is. `overload` is its entry in torch.ops."""

    def __init__(self, owner: Operators, function: Function) -> None:
        self._owner = owner
        self._declared = declared = Declaration(function)
        self._copied = [
            place
            for place, each in enumerate(declared.inputs)
            if each.kind == "tensor" and each.layout == "contiguous" and not each.written
        ]
        # The dispatcher leaves out the last arguments where they equal their defaults.
        self._defaults: list[Any] = [declared.defaults.get(name) for name in declared.names]
        self._written = [each.name for each in declared.inputs if each.written]
        self._definition = torch.library.custom_op(
            f"{owner.namespace}::{function.name}",
            self._run,
            mutates_args=self._written,
            schema=schema_of(declared),
        )
        self._definition.register_fake(self._fake)
        self.overload = getattr(getattr(torch.ops, owner.namespace), function.name).default

    def __call__(self, /, *positional: Any, **keywords: Any) -> Results:
        inputs = self._declared.in_order(positional, keywords)
        if self._written and not torch.compiler.is_compiling() and torch._C._is_tracing():
            raise InvalidError(
                f"{self._declared.title} writes in place, which torch.jit.trace would drop; "
                "use torch.export or torch.compile"
            )
        if forward_ad._current_level >= 0 and self._declared.outputs:
            self._refuse_tangents(inputs)
            with forward_ad._set_fwd_grad_enabled(False):
                results = self.overload(*inputs)
        else:
            results = self.overload(*inputs)
        if len(self._declared.outputs) < 2:
            return results
        # Under torch.fx the results are one proxy, which cannot say which were made.
        models = enumerate(self._declared.models(inputs))
        return those_made(tuple(results[place] for place, model in models if model is not None))

    def _refuse_tangents(self, inputs: list[Any]) -> None:
        """torch.func.jvp hides them from `_run`, and would take the derivative to be zero."""
        unpack: Callable[..., Any] = forward_ad.unpack_dual
        for name, value in zip(self._declared.names, inputs, strict=True):
            for each in value if isinstance(value, list | tuple) else [value]:
                if torch.is_tensor(each) and unpack(each).tangent is not None:
                    raise InvalidError(
                        f"{self._declared.title}: {name} has a forward-mode tangent, "
                        "which the function would drop"
                    )

    def _refuse_unchecked_call(self) -> None:
        if self._declared.outputs and torch._C._is_fwd_grad_enabled():
            raise InvalidError(
                f"{self._declared.title} would drop a forward-mode tangent, and torch.ops hides "
                "them; call the operator that opreg.torch.register returns"
            )

    def _run(self, /, *given: Any) -> Results:
        inputs = [*given, *self._defaults[len(given) :]]
        if forward_ad._current_level >= 0:
            self._refuse_unchecked_call()
        for place in self._copied:
            if inputs[place] is not None:
                inputs[place] = inputs[place].contiguous()
        with torch.no_grad():
            return self._declared.run(*inputs)

    def _fake(self, /, *given: Any) -> Results:
        declared = self._declared
        inputs = [*given, *self._defaults[len(given) :]]
        results = tuple(
            None if model is None else empty_result(each, model, inputs)
            for each, model in zip(declared.outputs, declared.models(inputs), strict=True)
        )
        return results if len(results) > 1 else those_made(results)

    def _differentiate_with(self, backward: Operator) -> None:
        gradients = Gradients(self._declared, backward._declared, backward.overload)
        self._definition.register_autograd(gradients.compute, setup_context=gradients.save)

    def __repr__(self) -> str:
        return f"<opreg.torch.Operator {self.overload._schema}>"

    def __reduce__(self) -> tuple[Callable[..., object], tuple[object, ...]]:
        return Operators.function, (self._owner, self._declared.function.name)


class Operators:
    """The functions of `op`, as attributes. They are also in `torch.ops.<namespace>`."""

    def __init__(self, op: Op, namespace: str) -> None:
        self.op = op
        self.namespace = namespace
        specs = op.manifest.functions
        self._operators = {name: Operator(self, op.function(name)) for name in specs}
        for name, operator in self._operators.items():
            if specs[name].backward:
                operator._differentiate_with(self._operators[specs[name].backward])
            if not hasattr(self, name):
                setattr(self, name, operator)

    def function(self, name: str) -> Operator:
        return self._operators[self.op.function(name).name]

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Operator: ...

    def __repr__(self) -> str:
        return f"<opreg.torch.Operators torch.ops.{self.namespace}: {', '.join(self._operators)}>"

    def __reduce__(self) -> tuple[Callable[..., object], tuple[object, ...]]:
        return register, (self.op,)


REGISTERED: dict[object, Operators] = {}
REGISTERING = threading.Lock()


def emulator_of(op: Op) -> tuple[str, ...]:
    """A call runs where its tensors are, so one registration serves every device but emu."""
    return (op.device,) if op.device.startswith("emu") else ()


def free_namespace(op: Op) -> str:
    manifest = op.manifest
    usual = find_op(op.name if manifest.found_by_name else manifest.folder + "/").variants
    words = ["opreg", op.name, *emulator_of(op)]
    for parameter in usual:
        if (value := op.variant[parameter.name]) != parameter.value:
            words += [parameter.name, value]
    wanted = re.sub(r"\W", "_", "_".join(words), flags=re.ASCII)
    taken = {each.namespace for each in REGISTERED.values()}
    names = (wanted if number == 1 else f"{wanted}_{number}" for number in count(1))
    return next(name for name in names if name not in taken)


def register(op: Op | str | PathLike[str]) -> Operators:
    """Registers each function of the op with torch.library, once. A name is loaded first."""
    if not isinstance(op, Op):
        op = load_op(op)
    if not op.manifest.functions:
        raise InvalidError(f"{op.name} declares no functions, so there is nothing to register")
    key = op.name, op.manifest.folder, tuple(op.variant.items()), emulator_of(op)
    with REGISTERING:
        if key not in REGISTERED:
            REGISTERED[key] = Operators(op, free_namespace(op))
        return REGISTERED[key]
