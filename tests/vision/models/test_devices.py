import pytest
import torch

import dynamics as dy
from dynamics.vision.models.devices import choose_device, has_bfloat16


def test_an_apple_gpu_is_accepted_where_torch_sees_one(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert choose_device("mps").type == "mps"
    assert not has_bfloat16("mps")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.raises(dy.InputError, match="no Apple GPU"):
        choose_device("mps")
