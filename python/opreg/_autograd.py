"""Gradients for torch, from the `backward` that a function declares."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from ._errors import InvalidError
from ._ops import Function

Results = Any  # None, a tensor, or a tuple with None in the place of each that was not made


class Declaration:
    """A function as torch sees it: inputs in order, and a place for each tensor it may return."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.title = f"{function.op.name}.{function.name}"
        self.arguments = function.spec.arguments
        self.inputs = [each for each in self.arguments if not each.returned]
        self.outputs = [each for each in self.arguments if each.returned]
        self.names = [each.name for each in self.inputs]
        self.defaults = {
            each.name: () if each.kind == "tensor[]" else each.default
            for each in self.inputs
            if not each.required
        }
        # None leaves an argument out, and a schema takes it only for a tensor.
        self.default_places = [
            (self.names.index(name), default)
            for name, default in self.defaults.items()
            if default is not None
        ]

    def in_order(self, positional: Sequence[Any], keywords: Mapping[str, Any]) -> list[Any]:
        rest = self.names[len(positional) :]
        given = {**self.defaults, **keywords}
        if len(positional) > len(self.names) or any(name not in rest for name in keywords):
            raise InvalidError(
                f"{self.title} takes only {', '.join(self.names)}, each once, "
                "as a registered operator or under autograd"
            )
        for name in rest:
            if name not in given:
                raise InvalidError(f"{self.title}: {name} is missing")
        inputs = [*positional, *[given[name] for name in rest]]
        for place, default in self.default_places:
            if inputs[place] is None:
                inputs[place] = default
        return inputs

    def models(self, inputs: Sequence[Any]) -> list[Any]:
        """For each output, the input that gives it its shape, or None if it will not be made."""
        return [None if each.shape_of is None else inputs[each.shape_of] for each in self.outputs]

    def run(self, *inputs: Any) -> Results:
        made = self.function(*inputs)
        if len(self.outputs) < 2:
            return made
        each_made = iter(as_tuple(made))
        return tuple(None if model is None else next(each_made) for model in self.models(inputs))


def as_tuple(results: Results) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)


def those_made(results: Results) -> Results:
    """What a plain call returns."""
    made = tuple(each for each in as_tuple(results) if each is not None)
    return made if len(made) > 1 else made[0] if made else None


class Gradients:
    """The two steps that both torch.library and torch.autograd.Function ask for."""

    def __init__(
        self, forward: Declaration, backward: Declaration, run_backward: Callable[..., Results]
    ) -> None:
        self.forward = forward
        self.backward = backward
        self.run_backward = run_backward
        self.sources = {
            name: place for place, each in enumerate(backward.outputs) for name in each.gradient_of
        }
        self.saved = [each for each in backward.inputs if each.saved]
        self.output_names = [each.name for each in forward.outputs]

    def save(self, ctx: Any, inputs: Sequence[Any], output: Results) -> None:
        values = dict(zip(self.forward.names, inputs, strict=True))
        for name, value in values.items():
            if name not in self.sources and getattr(value, "requires_grad", False):
                raise InvalidError(
                    f"{self.forward.title}: {name} requires a gradient, "
                    f"and {self.backward.title} gives it none"
                )
        values.update(zip(self.output_names, as_tuple(output), strict=True))
        ctx.scalars, tensors = {}, []
        for each in self.saved:
            value = next((values[name] for name in each.saved if values[name] is not None), None)
            if each.takes_tensors:
                tensors.append(value)
            else:
                ctx.scalars[each.name] = value
        ctx.save_for_backward(*tensors)

    def compute(self, ctx: Any, *grads: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        incoming = dict(zip(self.output_names, grads, strict=True))
        tensors = iter(ctx.saved_tensors)
        inputs = []
        for each in self.backward.inputs:
            if each.gradient_of:
                # The caller has no say in its layout: that of a sum is a broadcast.
                grad = incoming[each.gradient_of[0]]
                inputs.append(grad if grad is None else grad.contiguous())
            else:
                inputs.append(next(tensors) if each.takes_tensors else ctx.scalars[each.name])
        results = as_tuple(self.run_backward(*inputs))
        return tuple(
            results[self.sources[name]] if needed else None
            for name, needed in zip(self.forward.names, ctx.needs_input_grad, strict=False)
        )


def differentiable(function: Function) -> Callable[..., Results]:
    """What a plain call becomes when a gradient is wanted. It spares the dispatcher's time."""
    forward = Declaration(function)
    backward = Declaration(function.op.function(function.spec.backward))
    gradients = Gradients(forward, backward, backward.run)

    def run(ctx: Any, *inputs: Any) -> Results:
        results = forward.run(*inputs)
        gradients.save(ctx, inputs, results)
        return results

    steps = {"forward": staticmethod(run), "backward": staticmethod(gradients.compute)}
    node: Any = type(forward.title, (torch.autograd.Function,), steps)
    return lambda *given, **named: those_made(node.apply(*forward.in_order(given, named)))
