"""timm's models, and any other with its `forward_features` and `forward_head`."""

import copy
import difflib
from typing import Any

from torch import nn

from dynamics.core.errors import InputError, listing

from .library import Embedding, Library, loading


class Timm(Library):
    """The embedding is what timm calls the pre-logits. The preprocessing is in ``pretrained_cfg``."""

    def owns(self, module: nn.Module) -> bool:
        return hasattr(type(module), "forward_features") and hasattr(type(module), "forward_head")

    def embedding(self, module: Any) -> Embedding:
        def read(args: tuple, maps: Any) -> Any:
            with_second_head = getattr(module, "aux_logits", False) and isinstance(maps, tuple)
            return module.forward_head(maps[0] if with_second_head else maps, pre_logits=True)

        return Embedding("", "forward_features", read, "pre-logits")

    def untrained(self, module: Any) -> nn.Module | None:
        import timm

        name = (getattr(module, "pretrained_cfg", None) or {}).get("architecture", "")
        if not timm.is_model(name):
            return None
        sized: dict[str, Any] = {"img_size": size} if (size := fixed_size(module)) else {}
        return timm.create_model(name, num_classes=module.num_classes, **sized)

    def stages(self, module: Any) -> list[str]:
        return [stage.get("module", "") for stage in getattr(module, "feature_info", [])]


def create(name: str, pretrained: bool) -> nn.Module:
    """A model by any name that timm takes."""
    import timm

    if not name.startswith(("hf-hub:", "hf_hub:", "local-dir:")) and not timm.is_model(name):
        near = difflib.get_close_matches(name, timm.list_models() + timm.list_pretrained())
        hint = f" Near names are {listing(near)}." if near else " timm.list_pretrained() lists its models."
        hint = f" For a model of transformers, write 'hf:{name}'." if name.count("/") == 1 else hint
        raise InputError(f"{name!r} is neither a checkpoint that exists nor a timm model.{hint}")
    with loading("timm", repr(name)):
        return timm.create_model(name, pretrained=pretrained).eval()


def fixed_size(module: nn.Module) -> tuple[int, ...] | None:
    """The size that a transformer was built for, which ``pretrained_cfg`` does not always follow."""
    size = getattr(getattr(module, "patch_embed", None), "img_size", None)
    return tuple(size) if isinstance(size, tuple | list) else None


def resized(model: nn.Module, size: tuple[int, ...]) -> nn.Module:
    """The model for another size of image. If that needs new position embeddings, a copy in which timm made them."""

    def bound(whole: nn.Module) -> list[Any]:
        others = (part for part in whole.modules() if fixed_size(part) not in (None, size))
        return [part for part in others if getattr(part.patch_embed, "strict_img_size", False)]

    if not bound(model):
        return model
    model = copy.deepcopy(model)
    for part in bound(model):
        if not hasattr(part, "set_input_size"):
            raise InputError(
                f"This {type(part).__name__} takes only the size {fixed_size(part)}. Leave out size=."
            )
        with loading("timm", f"this model at size {size}"):
            part.set_input_size(img_size=size)
    return model
