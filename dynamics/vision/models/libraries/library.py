"""What a library of vision models has to answer."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any, NamedTuple

from torch import Tensor, nn

from dynamics.core.errors import InputError, MissingExtraError

Tokenizer = Callable[[list[str]], Any]


class Embedding(NamedTuple):
    """Where an embedding is read: ``read(args, output)`` of a call to `method` of the submodule at `path`."""

    path: str
    method: str
    read: Callable[[tuple, Any], Any]
    words: str


class Library:
    """The answers for a plain module. Each library gives those that differ."""

    def owns(self, module: nn.Module) -> bool:
        """Whether the library made this module."""
        raise NotImplementedError

    def embedding(self, module: Any) -> Embedding | None:
        """Where the model's embedding is, if the library defines one."""
        raise NotImplementedError

    def untrained(self, module: Any) -> nn.Module | None:
        """The same architecture as the library initialises it."""
        return None

    def transform(self, module: Any) -> Callable | None:
        """The library's own function from a PIL image to the model's input."""
        return None

    def run(self, module: Any, images: Tensor) -> Any:
        """The model's output for images alone."""
        return module(images)

    def stages(self, module: Any) -> list[str]:
        """The names of the main stages, if the library lists them."""
        return []

    def embed_text(self, module: Any, texts: Sequence[str], tokenizer: Tokenizer | None) -> Tensor | None:
        """(text, unit) in the space of the image embedding, for a model that reads text."""
        return None


def first_tensor(output: Any) -> Any:
    """The logits of a model that returns several things, or else the first of them."""
    while isinstance(output, tuple | list | Mapping) and len(output):
        mapping = isinstance(output, Mapping)
        output = output.get("logits", next(iter(output.values()))) if mapping else output[0]  # type: ignore[union-attr]
    return output


def listed_blocks(module: nn.Module, prefix: str = "") -> list[str]:
    """The members of the outermost ModuleLists, which is how transformers keep their blocks."""
    return [
        name
        for key, child in module.named_children()
        for name in (
            [f"{prefix}{key}.{number}" for number in range(len(child))]
            if isinstance(child, nn.ModuleList)
            else listed_blocks(child, f"{prefix}{key}.")
        )
    ]


def imported(name: str, package: str) -> Any:
    """An optional library, or how to install it."""
    try:
        return import_module(name)
    except ImportError as error:
        raise MissingExtraError(f"This model needs {name}:  pip install {package}", name=name) from error


@contextmanager
def loading(library: str, what: object) -> Iterator[None]:
    """Turn a loader's failure into a message. The hub's client and each library raise their own kinds."""
    try:
        yield
    except InputError, MissingExtraError:
        raise
    except Exception as error:
        raise InputError(f"{library} could not load {what}: {error}") from error
