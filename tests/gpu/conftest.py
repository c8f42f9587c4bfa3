"""A GPU for `test_cuda.py`, and for `test_fake_cuda.py` a stand-in whose tensors have a device but no values."""

import os
from collections import Counter
from concurrent.futures import Future
from contextlib import nullcontext
from unittest.mock import MagicMock

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode, unset_fake_temporarily
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from dynamics import vision
from dynamics.vision.training import hardware, transfer

aten = torch.ops.aten


@pytest.fixture(scope="session")
def gpu():
    """DYNAMICS_TEST_DEVICE=cpu tries the tests themselves where there is no GPU."""
    if "DYNAMICS_TEST_DEVICE" not in os.environ and not torch.cuda.is_available():
        pytest.skip("torch sees no CUDA GPU")
    return torch.device(os.environ.get("DYNAMICS_TEST_DEVICE", "cuda:0"))


@pytest.fixture(params=["float32", "bfloat16", "float16"])
def precision(request, monkeypatch):
    """The recipe's word for a number format. float16 is what a card with no bfloat16 gets."""
    if request.param == "float16":
        monkeypatch.setattr(hardware, "has_bfloat16", lambda device: False)
    return "float32" if request.param == "float32" else "mixed"


def float32_flags():
    """All of torch's settings for rounding float32, through its newer interface."""
    backends = torch.backends
    owners = [backends, backends.cudnn, backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn]
    return [owner.fp32_precision for owner in (*owners, backends.mkldnn.matmul, backends.mkldnn.conv)]


@pytest.fixture(params=["default", "set_float32_matmul_precision", "fp32_precision"])
def tf32(request):
    """Asks for TF32 through one of torch's interfaces, and checks afterwards that the request still stands."""
    if request.param == "fp32_precision":
        torch.backends.fp32_precision = "tf32"
    elif request.param != "default":
        torch.set_float32_matmul_precision("high")
    cudnn = torch.backends.cudnn
    before = float32_flags(), cudnn.deterministic, cudnn.benchmark
    yield float32_flags
    after = float32_flags(), cudnn.deterministic, cudnn.benchmark
    torch.set_float32_matmul_precision("highest")
    for owner in (torch.backends, torch.backends.cuda.matmul, torch.backends.mkldnn.matmul):
        owner.fp32_precision = "none"
    assert after == before


@pytest.fixture(scope="session")
def triples():
    return vision.novel_triples(16, pixels=32)


@pytest.fixture(scope="session")
def small():
    """Makes a small recipe with replicas, distortion, averaging and clipping."""

    def make(precision="float32", drop_rate=0.0, nets=1, **training):
        return vision.read_recipe(
            {
                "runs": 1,
                "naming": {"shapes": 6, "images": 120, "held_out": 3},
                "model": {"size": 32, "options": {"width": 8, "drop_rate": drop_rate}},
                "augment": {"crop": 0.7, "flip": True, "colour": 0.5},
                "training": {
                    "steps": 4,
                    "batch": 32,
                    "replica_batch": 8,
                    "warmup": 0,
                    "average": 0.5,
                    "clip": 5.0,
                }
                | {"optimiser": "sgd", "precision": precision}
                | training,
                "probe": {"every": 2},
                "matching": {"nets": nets, "steps": 2, "probes": 1, "episodes": 4},
            }
        )

    return make


class FakeCuda(TorchDispatchMode):
    """Runs the CPU's operations, and hands CUDA's to torch's fake tensors, which refuse mixed devices.

    It counts CUDA's `operations`, those of them that are `kernels`, and the `waits`: reading a value from the
    device, or copying to it from memory that is not pinned. What is read back is noise.
    """

    def __init__(self):
        super().__init__()
        self.pinned, self.noise = {}, torch.Generator().manual_seed(0)
        self.watch = lambda func: None
        self.reset()

    def reset(self):
        self.operations, self.kernels, self.waits = Counter(), 0, []

    def pin(self, tensor):
        self.pinned[tensor.untyped_storage().data_ptr()] = tensor
        return tensor

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        tensors = [one for one in tree_leaves((args, kwargs)) if isinstance(one, torch.Tensor)]
        target = kwargs.get("device")
        if not any(isinstance(one, FakeTensor) for one in tensors) and (
            target is None or target.type != "cuda"
        ):
            pinned = kwargs.pop("pin_memory", False)
            with unset_fake_temporarily():
                return self.pin(func(*args, **kwargs)) if pinned else func(*args, **kwargs)
        if func.namespace != "aten":
            return func(*args, **kwargs)
        self.operations[func] += 1
        self.watch(func)
        self.kernels += (
            not func.is_view and "empty" not in func.__name__ and func is not aten._unsafe_view.default
        )
        if func in (aten._local_scalar_dense.default, aten.equal.default):
            self.waits.append(func)
            return True if func is aten.equal.default or args[0].dtype == torch.bool else 1.0
        if func is aten._to_copy.default and target is not None and target.type == "cpu":
            self.waits.append(func)
            with unset_fake_temporarily():
                return torch.rand(args[0].shape, generator=self.noise).to(
                    kwargs.get("dtype") or args[0].dtype
                )
        for one in tensors:
            if not isinstance(one, FakeTensor) and one.ndim:
                ahead = kwargs.get("non_blocking") and one.untyped_storage().data_ptr() in self.pinned
                self.waits += [] if ahead else [func]
        if func.__name__.startswith("_fused_sgd_"):  # which torch cannot fake
            assert all(one.is_cuda for one in tensors)
            return None
        kwargs.pop("generator", None)
        return func(*tree_map_only(torch.Tensor, _fake, args), **kwargs)


def _fake(tensor):
    if isinstance(tensor, FakeTensor):
        return tensor
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype)


def walk_backward(loss):
    """torch's engine needs a driver, so call each node of the graph in turn, the latest first."""
    waiting = {loss.grad_fn: {0: torch.ones_like(loss)}}
    with torch.no_grad():
        while waiting:
            node = max(waiting, key=lambda one: -1 if hasattr(one, "variable") else one._sequence_nr())
            given = waiting.pop(node)
            if hasattr(node, "variable"):
                weight = node.variable
                weight.grad = given[0] if weight.grad is None else weight.grad.add_(given[0])
                continue
            found = getattr(node, "apply", node)(*(given.get(k) for k in range(len(node._input_metadata))))
            for gradient, (earlier, k) in zip(
                found if isinstance(found, tuple) else [found], node.next_functions, strict=False
            ):
                if earlier is not None and gradient is not None:
                    wanted, sums = earlier._input_metadata[k], waiting.setdefault(earlier, {})
                    if list(gradient.shape) != list(wanted.shape):
                        gradient = gradient.sum_to_size(wanted.shape)
                    gradient = gradient.to(wanted.dtype)
                    sums[k] = sums[k] + gradient if k in sums else gradient


class AtOnce(nullcontext):
    """An executor without a thread, since torch's modes belong to one thread."""

    def __enter__(self):
        return self

    def submit(self, function, *arguments):
        future = Future()
        future.set_result(function(*arguments))
        return future


class HostGenerator(torch.Generator):
    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        pass


@pytest.fixture
def fake_cuda(monkeypatch):
    """A card with bfloat16 and 79 GB free, as an H100."""
    if not torch.backends.cuda.is_built() or torch.cuda.is_available():
        pytest.skip("fake CUDA tensors need a build of torch for CUDA, and no GPU")
    mode, stream = FakeCuda(), MagicMock(device=torch.device("cuda:0"))
    answers = {
        "is_available": True,
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        "device_count": 1,
        "current_device": 0,
        "get_device_capability": (9, 0),
        "mem_get_info": (79 * 10**9, 80 * 10**9),
        "memory_reserved": 0,
        "memory_allocated": 0,
        "get_rng_state": None,
        "set_rng_state": None,
        "Stream": stream,
        "current_stream": stream,
        "stream": nullcontext(),
        "device": nullcontext(),
    }
    with FakeTensorMode(allow_non_fake_inputs=True), mode:
        for name, answer in answers.items():
            monkeypatch.setattr(torch.cuda, name, lambda *args, answer=answer, **kwargs: answer)
        monkeypatch.setattr("torch._subclasses.fake_tensor.init_gpu_context", lambda device: None)
        monkeypatch.setattr(torch.cuda, "default_generators", [torch.Generator()])
        monkeypatch.setattr(torch, "Generator", HostGenerator)
        monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: mode.pin(tensor))
        monkeypatch.setattr(torch.Tensor, "record_stream", lambda tensor, stream: None)
        monkeypatch.setattr(torch.Tensor, "backward", walk_backward)
        monkeypatch.setattr(torch.backends.cudnn, "enabled", False)  # its LSTM asks the driver
        monkeypatch.setattr(torch.__future__, "_overwrite_module_params_on_conversion", True)
        monkeypatch.setattr(transfer, "ThreadPoolExecutor", AtOnce)
        mode.stream = stream
        yield mode


@pytest.fixture
def deterministic():
    torch.backends.cudnn.deterministic = True
    yield
    torch.backends.cudnn.deterministic = False
