"""Run each convolution or linear layer with its batch norm and activation as one oneDNN call.

The chains are found by watching torch's calls during one forward pass. That needs no compiler and no
tracing, takes as long as one image, and leaves the model's own Python in charge.
"""

import platform
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

AVAILABLE = torch.backends.mkldnn.is_available() and platform.machine().lower() in ("x86_64", "amd64")

_ARGUMENTS: dict[Callable, dict[str, Any]] = {
    functional.conv2d: {
        "x": None,
        "weight": None,
        "bias": None,
        "stride": 1,
        "padding": 0,
        "dilation": 1,
        "groups": 1,
    },
    functional.linear: {"x": None, "weight": None, "bias": None},
    functional.batch_norm: dict.fromkeys(["x", "running_mean", "running_var", "weight", "bias", "training"])
    | {"momentum": 0.1, "eps": 1e-5},
}
_ACTIVATIONS: dict[Callable, str] = {
    **dict.fromkeys([functional.relu, torch.relu, torch.relu_, Tensor.relu, Tensor.relu_], "relu"),
    functional.silu: "swish",
    functional.gelu: "gelu",
}
# Layers at the start that stay in float32. Over a plain background their rounding errors are the same at every
# pixel, so no pooling averages them away: in Inception they are two thirds of bfloat16's error.
_STEM = 2
_MOST_TOKENS = 1100  # past this, attention's scores are too large to hold whole
_NOT_VALUES = {Tensor.dim, Tensor.size} | {
    getattr(Tensor, name).__get__ for name in ("shape", "ndim", "dtype", "device")
}


class PathChanged(RuntimeError):
    """The model made other calls than it did while it was watched."""


@dataclass
class _Call:
    function: Callable
    args: tuple
    kwargs: dict[str, Any]
    inputs: list[Tensor]
    output: Any

    def named(self) -> dict[str, Any]:
        defaults = _ARGUMENTS[self.function]
        return defaults | dict(zip(defaults, self.args, strict=False)) | self.kwargs


@dataclass
class Chain:
    """A layer with its batch norm folded in, and the calls after it that it makes needless."""

    weight: Tensor
    bias: Tensor | None
    geometry: tuple | None  # padding, stride, dilation and groups of a convolution
    absorbed: list[Callable] = field(default_factory=list)
    activation: tuple[str, list, str] = ("none", [], "")
    in_stem: bool = False
    packed: dict[torch.dtype, tuple[Tensor, Tensor | None]] = field(default_factory=dict)

    def __call__(self, x: Tensor) -> Tensor:
        ops = torch.ops.mkldnn
        if x.dtype not in self.packed:  # oneDNN's best layout for the weights depends on the input's size
            weight = self.weight.to(x.dtype)
            if self.geometry:
                weight = ops._reorder_convolution_weight(weight, *self.geometry, list(x.shape))
            else:
                weight = ops._reorder_linear_weight(weight, x.numel() // x.shape[-1])
            self.packed[x.dtype] = weight, None if self.bias is None else self.bias.to(x.dtype)
        if self.geometry:
            x = x.contiguous(memory_format=torch.channels_last)
            return ops._convolution_pointwise(x, *self.packed[x.dtype], *self.geometry, *self.activation)
        return ops._linear_pointwise(x, *self.packed[x.dtype], *self.activation)


class Watch(TorchFunctionMode):
    """Note every call that reads a tensor's values. The tensors are kept, so their ids stay unique."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[_Call] = []

    def __torch_function__(self, function: Callable, types: Any, args: tuple = (), kwargs: Any = None) -> Any:
        output = function(*args, **(kwargs or {}))
        inputs = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        if inputs and function not in _NOT_VALUES:
            self.calls.append(_Call(function, args, kwargs or {}, inputs, output))
        return output

    def chains(self, constants: list[Tensor]) -> list[Chain | None]:
        """One entry for each convolution or linear call, in order. Only `constants` may be folded."""
        fixed = {id(tensor) for tensor in constants}
        last_read = {id(tensor): at for at, call in enumerate(self.calls) for tensor in call.inputs}

        def follower(at: int) -> _Call | None:
            """The next call, if nothing else sees the value that call `at` made."""
            value, call = self.calls[at].output, self.calls[min(at + 1, len(self.calls) - 1)]
            alone = call.output is value or last_read.get(id(value)) == at + 1
            foldable = call.args and call.args[0] is value and all(id(t) in fixed for t in call.inputs[1:])
            return call if alone and foldable else None

        found: list[Chain | None] = []
        stem: list[Chain] = []  # the first layers, for as long as each feeds the next and nothing else
        fed: _Call | None = None
        for at, call in enumerate(self.calls):
            if call.function not in (functional.conv2d, functional.linear):
                continue
            chain = _layer(call) if all(id(tensor) in fixed for tensor in call.inputs[1:]) else None
            found.append(chain)
            if chain is None:
                continue
            after = follower(at)
            if after and after.function is functional.batch_norm and chain.geometry and _fold(chain, after):
                after = follower(at + 1)
            if after and after.function in _ACTIVATIONS:
                kind = _ACTIVATIONS[after.function]
                chain.activation = (
                    kind,
                    [],
                    after.kwargs.get("approximate", "none") if kind == "gelu" else "",
                )
                chain.absorbed.append(after.function)
            if len(found) == 1 or (call is fed and len(stem) < _STEM):
                stem.append(chain)
                fed = follower(at + len(chain.absorbed))
        for chain in stem if len(stem) > 1 else ():
            chain.in_stem = True
        return found


class Fuse(TorchFunctionMode):
    """Replace the calls of one forward pass by their chains."""

    def __init__(self, chains: list[Chain | None], dtype: torch.dtype) -> None:
        super().__init__()
        self.chains, self.dtype = iter(chains), dtype
        self.stem = sum(chain.in_stem for chain in chains if chain)
        self.input_dtype = torch.float32 if self.stem else dtype
        self.value: Tensor | None = None
        self.skip: list[Callable] = []

    def __torch_function__(self, function: Callable, types: Any, args: tuple = (), kwargs: Any = None) -> Any:
        if self.skip and function not in _NOT_VALUES and args and isinstance(args[0], Tensor):
            if function is not self.skip.pop(0) or args[0] is not self.value:
                raise PathChanged
            return self.value
        if function in (functional.conv2d, functional.linear) and (chain := next(self.chains, None)):
            if len(args) < 2 or args[1].shape != chain.weight.shape:
                raise PathChanged
            self.stem -= chain.in_stem
            value = chain(args[0].float() if chain.in_stem else args[0].to(self.dtype))
            self.value = value.to(self.dtype) if chain.in_stem and not self.stem else value
            self.skip = list(chain.absorbed)
            return self.value
        plain = function is functional.scaled_dot_product_attention and len(args) == 3
        if plain and (attended := _attention(*args, **(kwargs or {}))) is not None:
            return attended
        return function(*args, **(kwargs or {}))


def _attention(
    query: Tensor, key: Tensor, value: Tensor, scale: float | None = None, **options: Any
) -> Tensor | None:
    """Attention in bfloat16 by oneDNN's products, which take under half the time of torch's kernel for the CPU."""
    special = any(isinstance(option, Tensor) or option for option in options.values())
    if special or query.dtype != torch.bfloat16 or key.shape[-2] > _MOST_TOKENS:
        return None
    # Softmax ignores what the keys share, and smaller scores lose less to rounding.
    key = key.contiguous()
    key = key - key.mean(dim=-2, keepdim=True)
    scores = (query * (query.shape[-1] ** -0.5 if scale is None else scale)).contiguous() @ key.mT
    return scores.softmax(dim=-1) @ value.contiguous()


def _layer(call: _Call) -> Chain | None:
    given = call.named()
    if call.function is functional.linear:
        return Chain(given["weight"], given["bias"], None) if given["weight"].ndim == 2 else None
    if isinstance(given["padding"], str) or call.inputs[0].ndim != 4:
        return None
    pairs = (torch.tensor(given[key]).expand(2).tolist() for key in ("padding", "stride", "dilation"))
    return Chain(given["weight"], given["bias"], (*pairs, given["groups"]))


def _fold(chain: Chain, call: _Call) -> bool:
    norm = call.named()
    if norm["training"]:
        return False
    chain.weight, chain.bias = torch.nn.utils.fusion.fuse_conv_bn_weights(
        chain.weight,
        chain.bias,
        *(norm[key] for key in ("running_mean", "running_var", "eps", "weight", "bias")),
    )
    chain.absorbed.append(call.function)
    return True
