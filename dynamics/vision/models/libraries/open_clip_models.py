"""open_clip's models, whole or as their image tower alone."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

from PIL import Image
from torch import Tensor, nn

from dynamics.core.errors import InputError
from dynamics.vision.stimuli.images import padded

from .library import Embedding, Library, Tokenizer, first_tensor, imported, listed_blocks, loading

_CLIP_VOCABULARY = 49408


class OpenClip(Library):
    """The embedding is ``encode_image``'s, and the preprocessing is the image tower's ``preprocess_cfg``."""

    def owns(self, module: nn.Module) -> bool:
        whole = hasattr(type(module), "encode_image") and "visual" in module._modules
        return whole or "preprocess_cfg" in vars(module)

    def embedding(self, module: Any) -> Embedding:
        path = "" if _tower(module) is module else "visual"
        return Embedding(path, "forward", lambda args, out: first_tensor(out), "image features")

    def transform(self, module: Any) -> Callable | None:
        settings = getattr(_tower(module), "preprocess_cfg", None)
        return _Transform(settings) if settings else None

    def run(self, module: Any, images: Tensor) -> Any:
        return _tower(module)(images)

    def stages(self, module: Any) -> list[str]:
        tower = _tower(module)
        return listed_blocks(tower, "" if tower is module else "visual.")

    def embed_text(self, module: Any, texts: Sequence[str], tokenizer: Tokenizer | None) -> Tensor | None:
        if not hasattr(module, "encode_text"):
            return None
        if tokenizer is not None:
            tokens = tokenizer(list(texts))
        elif getattr(module, "vocab_size", None) == _CLIP_VOCABULARY:
            tokens = imported("open_clip", "open_clip_torch").tokenize(list(texts), module.context_length)
        else:
            raise InputError("The model does not say how its text is split. Give tokenizer= to vision.load.")
        return module.encode_text(tokens.to(next(module.parameters()).device))


class _Transform:
    """open_clip's transform for evaluation. One that would stretch the image is given it padded."""

    def __init__(self, settings: dict[str, Any]) -> None:
        transforms = sys.modules["open_clip.transform"]
        self.settings = transforms.PreprocessCfg(**settings)
        self.function = transforms.image_transform_v2(self.settings, is_train=False)

    def __call__(self, image: Image.Image) -> Tensor:
        size = self.settings.size
        if self.settings.resize_mode == "squash":
            image = padded(image, 1 if isinstance(size, int) else size[1] / size[0])
        return self.function(image)

    def __repr__(self) -> str:
        return f"open_clip's {self.settings}"


def from_pretrained(name: str) -> tuple[nn.Module, Tokenizer]:
    """A model and its tokenizer, from ``ViT-B-32/laion2b_s34b_b79k``, ``hf-hub:...`` or ``local-dir:...``."""
    open_clip = imported("open_clip", "open_clip_torch")
    architecture, _, weights = (
        (name, "", "") if name.startswith(("hf-hub:", "local-dir:")) else name.partition("/")
    )
    with loading("open_clip", repr(name)):
        model = open_clip.create_model(architecture, weights or None, require_pretrained=True)

    def tokenizer(texts: list[str]) -> Tensor:
        with loading("open_clip", f"the tokenizer of {name!r}"):
            return open_clip.get_tokenizer(architecture)(texts)

    return model.eval(), tokenizer


def _tower(module: Any) -> Any:
    return module._modules.get("visual", module)
