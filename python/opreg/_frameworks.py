"""What differs among the frameworks whose tensors opreg takes. None of them is imported here.

The extension asks once for each type of tensor. A call with those of torch, NumPy or CuPy then
runs none of this, unless it makes a result or is refused.
"""

from __future__ import annotations

import sys

from ._errors import InvalidError

REGISTER = "call the op through opreg.torch.register"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

CUDA_DEVICE_TYPES = (2, 13)  # device memory and managed memory
LEGACY_STREAM = 1  # DLPack's name for the null stream
UNORDERED = -1


class Framework:
    """Any producer of DLPack."""

    immutable = False
    # With no current stream to follow, it makes the call's stream wait, and is waited for in turn.
    needs_stream = True

    # Otherwise, the stream that its __dlpack__ is told, and how to ask for a GPU's current one.
    told: int | None = None
    current_stream: Callable[[int], object] | None = None
    # Gives a capsule, in place of __dlpack__.
    share: Callable[[Any], object] | None = None

    def __init__(self, kind: type) -> None:
        self.table = getattr(kind, "__dlpack_c_exchange_api__", None)

    def to_tell(self, tensor: Any, stream: int) -> int | None:
        on_gpu = tensor.__dlpack_device__()[0] in CUDA_DEVICE_TYPES
        return (stream or LEGACY_STREAM) if on_gpu else None

    def empty(self, like: Any, shape: list[int], dtype: str) -> object:
        """A new tensor, or None."""
        if not hasattr(like, "__array_namespace__"):
            return None
        space = like.__array_namespace__()
        return space.empty(tuple(shape), dtype=getattr(space, dtype), device=like.device)

    def why_not(self, tensor: Any, error: Exception) -> str:
        # torch follows its first line with a C++ backtrace.
        return "cannot be passed: " + (str(error) or repr(error)).partition("\n")[0]


class Jax(Framework):
    immutable = True

    def why_not(self, tensor: Any, error: Exception) -> str:
        if is_a(type(tensor), "jax.core", "Tracer"):
            return "is being traced by JAX; call the op outside jit, grad and vmap"
        return "has been deleted" if tensor.is_deleted() else super().why_not(tensor, error)


class NumPy(Framework):
    needs_stream = False

    def empty(self, like: Any, shape: list[int], dtype: str) -> object:
        return sys.modules["numpy"].empty(shape, dtype)


class CuPy(Framework):
    needs_stream = False
    told = UNORDERED

    def __init__(self, kind: type) -> None:
        super().__init__(kind)
        self.current_stream = sys.modules["cupy"].cuda.get_current_stream

    def empty(self, like: Any, shape: list[int], dtype: str) -> object:
        with like.device:
            return sys.modules["cupy"].empty(shape, dtype)


class Torch(Framework):
    needs_stream = False

    def __init__(self, kind: type) -> None:
        super().__init__(kind)
        self.torch = sys.modules["torch"]
        # __dlpack__ refuses a tensor that requires grad, or is not on the current GPU.
        self.share = self.torch.utils.dlpack.to_dlpack
        self.current_stream = getattr(self.torch._C, "_cuda_getCurrentRawStream", None)

    @property
    def library(self) -> str:
        """Leads the extension to the libtorch that is loaded."""
        return str(self.torch._C.__file__)

    def empty(self, like: Any, shape: list[int], dtype: str) -> object:
        return like.new_empty(shape, dtype=getattr(self.torch, dtype))

    def refuse_if_tracing(self) -> None:
        core = self.torch._C
        # torch.jit.trace records an autograd.Function whole, whatever its forward calls.
        in_function = not core._is_fwd_grad_enabled() and not self.torch.is_inference_mode_enabled()
        is_traced = core._get_dispatch_mode(core._TorchDispatchModeKey.PROXY)
        if is_traced or (core._is_tracing() and not in_function):
            raise InvalidError(f"torch is tracing, and would miss this call; {REGISTER}")

    def needs_gradient(self, tensor: Any) -> bool:
        return bool(tensor.requires_grad and self.torch.is_grad_enabled())

    def has_tangent(self, tensor: Any) -> bool:
        return self.torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None

    def count_write(self, tensor: Any) -> None:
        if not tensor.is_inference():
            self.torch.autograd.graph.increment_version(tensor)

    def check_values(self, tensor: Any) -> None:
        if tensor.is_neg() or tensor.is_conj():
            raise BufferError("its memory does not hold its values")

    def why_not(self, tensor: Any, error: Exception) -> str:
        if tensor.layout != self.torch.strided or tensor.is_nested:
            layout = "a nested layout" if tensor.is_nested else f"layout {tensor.layout}"
            return f"has {layout}, and must be an ordinary strided tensor"
        if tensor.is_meta:
            return "is on the meta device, so it has no memory"
        if tensor.is_neg():
            return "is a lazily negated view; pass its resolve_neg()"
        if tensor.is_conj():
            return "is a lazily conjugated view; pass its resolve_conj()"
        return super().why_not(tensor, error)


class Unfit(Framework):
    """A type whose memory, if it has any, is not what its values are."""

    def __init__(self, reason: str) -> None:
        self.table = None
        self.reason = reason

    def to_tell(self, tensor: Any, stream: int) -> int | None:
        raise BufferError

    def why_not(self, tensor: Any, error: Exception) -> str:
        return self.reason


def is_a(kind: type, module: str, name: str) -> bool:
    return issubclass(kind, getattr(sys.modules.get(module), name, ()))


def torch_framework(kind: type) -> Framework:
    torch = sys.modules["torch"]
    plain = (torch.Tensor, torch.nn.Parameter, *torch.Tensor.__mro__)
    hooks = {"__torch_dispatch__", "__torch_function__"}
    if not any(hooks & vars(base).keys() for base in kind.__mro__ if base not in plain):
        return Torch(kind)
    if kind.__name__ in ("FakeTensor", "FunctionalTensor"):
        return Unfit(f"is being traced by torch; {REGISTER}")
    fix = "its to_local()" if hasattr(kind, "to_local") else "the plain tensor that it holds"
    return Unfit(f"is a {kind.__name__}, a subclass that changes what operations do; pass {fix}")


def framework_of(kind: type) -> Framework | None:
    if is_a(kind, "torch", "Tensor"):
        return torch_framework(kind)
    if is_a(kind, "numpy.ma", "MaskedArray"):
        return Unfit("is a masked array, whose mask would be ignored; pass its data or filled()")
    if is_a(kind, "numpy", "ndarray"):
        return NumPy(kind)
    if is_a(kind, "cupy", "ndarray"):
        return CuPy(kind)
    if not hasattr(kind, "__dlpack__") and not hasattr(kind, "__dlpack_c_exchange_api__"):
        return None
    is_jax = kind.__module__.partition(".")[0] in ("jax", "jaxlib")
    return Jax(kind) if is_jax else Framework(kind)


def plain_number(value: Any) -> bool | int | float | None:
    """Never a tensor's value, as reading that could wait for a GPU."""
    kind = type(value)
    if is_a(kind, "numpy", "generic"):
        value = value.item()
    elif is_a(kind, "ctypes", "_SimpleCData"):
        value = value.value
    elif hasattr(kind, "__index__") and not hasattr(kind, "__dlpack__"):
        value = value.__index__()
    return value if isinstance(value, int | float) else None
