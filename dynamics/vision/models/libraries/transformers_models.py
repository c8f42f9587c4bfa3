"""Hugging Face's transformers: classifiers, bare encoders, and models of images and text such as CLIP."""

import copy
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from PIL import Image
from torch import Tensor, nn

from dynamics.core.errors import InputError, listing
from dynamics.vision.stimuli.images import padded

from .library import Embedding, Library, Tokenizer, imported, listed_blocks, loading


class Transformers(Library):
    """The preprocessing is the image processor that was saved with the weights."""

    def owns(self, module: nn.Module) -> bool:
        base = getattr(sys.modules.get("transformers.modeling_utils"), "PreTrainedModel", ())
        return isinstance(module, base)

    def embedding(self, module: Any) -> Embedding | None:
        if _reads_text(module):
            return Embedding("", "get_image_features", lambda args, out: _projected(out), "image features")
        if isinstance(getattr(module, "classifier", None), nn.Module):
            return Embedding("classifier", "forward", lambda args, out: args[0], "input")
        if hasattr(module, "visual_projection"):
            return Embedding("visual_projection", "forward", lambda args, out: out, "output")
        # ViTModel's dense pooler is in few checkpoints, and is random whenever it was not.
        if hasattr(getattr(module, "pooler", None), "dense") or getattr(module, "pooler", True) is None:
            has_token = hasattr(getattr(module, "embeddings", None), "cls_token")
            token = Embedding("", "forward", lambda args, out: out[0][:, 0], "class token")
            return token if has_token else None
        return Embedding(
            "", "forward", lambda args, out: getattr(out, "pooler_output", None), "pooler_output"
        )

    def untrained(self, module: Any) -> nn.Module:
        return type(module)(copy.deepcopy(module.config))

    def transform(self, module: Any) -> Callable | None:
        if not module.name_or_path:
            return None
        try:
            return Processor(
                sys.modules["transformers"].AutoImageProcessor.from_pretrained(
                    module.name_or_path, trust_remote_code=False
                )
            )
        except OSError, ValueError:  # none was saved
            return None

    def run(self, module: Any, images: Tensor) -> Any:
        if _reads_text(module):
            return _projected(module.get_image_features(pixel_values=images))
        return module(pixel_values=images)

    def stages(self, module: Any) -> list[str]:
        return [name for name in listed_blocks(module) if not name.startswith("text")]

    def embed_text(self, module: Any, texts: Sequence[str], tokenizer: Tokenizer | None) -> Tensor | None:
        if not _reads_text(module):
            return None
        if tokenizer is None and not module.name_or_path:
            raise InputError("The model does not say how its text is split. Give tokenizer= to vision.load.")
        with loading("transformers", "the model's tokenizer"):
            split: Any = tokenizer or sys.modules["transformers"].AutoTokenizer.from_pretrained(
                module.name_or_path, trust_remote_code=False
            )
            # SigLIP reads the last position, so it must be padded as in training. CLIP is indifferent.
            length = module.config.text_config.max_position_embeddings
            padding = {"padding": "max_length", "max_length": length, "return_tensors": "pt"}
            tokens = split(list(texts), **(padding if hasattr(split, "pad") else {}))
        given = tokens if isinstance(tokens, Mapping) else {"input_ids": tokens}
        wanted = {
            key: given[key].to(module.device) for key in ("input_ids", "attention_mask") if key in given
        }
        return _projected(module.get_text_features(**wanted))


class Processor:
    """An image processor as a function of one image. One that would stretch the image is given it padded."""

    def __init__(self, processor: Any) -> None:
        self.processor = getattr(processor, "image_processor", processor)

    def __call__(self, image: Image.Image) -> Tensor:
        size = getattr(self.processor, "size", None) or {}
        if size.get("height") and size.get("width"):
            image = padded(image, size["width"] / size["height"])
        elif hasattr(self.processor, "crop_pct") and (size.get("shortest_edge") or 0) >= 384:
            image = padded(image, 1)  # ConvNeXt's processor stretches from this size up
        return self.processor(images=image, return_tensors="pt")["pixel_values"][0]

    def __repr__(self) -> str:
        return " ".join(repr(self.processor).split())


def is_processor(transform: object) -> bool:
    """Whether this is one of transformers' processors, and so not a plain function of an image."""
    return any(kind.__module__.startswith("transformers.") for kind in type(transform).__mro__)


def from_pretrained(name: str) -> nn.Module:
    """A model from the hub or a folder, in the class that it was saved from, so that no weight is random."""
    transformers = imported("transformers", "transformers")
    with loading("transformers", repr(name)):
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        kind = getattr(transformers, (config.architectures or ["AutoModel"])[0], transformers.AutoModel)
        model, report = kind.from_pretrained(
            name, output_loading_info=True, weights_only=True, trust_remote_code=False
        )
    unused = ("num_batches_tracked", "mask_token", "pooler.dense.weight", "pooler.dense.bias")
    if missing := sorted(key for key in report["missing_keys"] if not key.endswith(unused)):
        raise InputError(f"{name} lacks {listing(missing)}, so part of its {kind.__name__} would be random.")
    return model.eval()


def _reads_text(module: nn.Module) -> bool:
    return hasattr(module, "get_image_features") and hasattr(module, "get_text_features")


def _projected(output: Any) -> Tensor:
    """Version 4 of transformers returns the tensor, and version 5 an object that holds it."""
    return getattr(output, "pooler_output", output)
