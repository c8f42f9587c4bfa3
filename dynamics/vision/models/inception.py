"""A small Inception for images of about 64 pixels."""

import torch
from torch import Tensor, nn


def _unit(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class Mixed(nn.Module):
    """Four branches side by side: 1×1, 3×3, two 3×3 in a row, and pooling."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        quarter = outputs // 4
        self.point = _unit(inputs, quarter, 1)
        self.near = nn.Sequential(_unit(inputs, quarter, 1), _unit(quarter, quarter, 3))
        self.far = nn.Sequential(
            _unit(inputs, quarter, 1), _unit(quarter, quarter, 3), _unit(quarter, quarter, 3)
        )
        # Averaging commutes with a 1×1 convolution, and is cheaper after it.
        self.pool = nn.Sequential(
            nn.Conv2d(inputs, quarter, 1, bias=False),
            nn.AvgPool2d(3, stride=1, padding=1),
            nn.BatchNorm2d(quarter),
            nn.ReLU(inplace=True),
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([self.point(x), self.near(x), self.far(x), self.pool(x)], dim=1)


class SmallInception(nn.Module):
    """A convolutional stem and three Inception blocks, with timm's interface.

    Parameters
    ----------
    num_classes : int
        Number of logits.
    width : int
        Channels of the first layer. The pooled layer has eight times as many.
    drop_rate : float
        Dropout before the classifier.

    Examples
    --------
    >>> import torch
    >>> tuple(vision.SmallInception(num_classes=10, width=8)(torch.zeros(2, 3, 64, 64)).shape)
    (2, 10)
    """

    def __init__(self, num_classes: int = 1000, width: int = 32, drop_rate: float = 0.0) -> None:
        super().__init__()
        self.num_features = 8 * width
        self.stem = nn.Sequential(_unit(3, width, 3, stride=2), _unit(width, 2 * width, 3, 2))
        self.reduce1 = _unit(2 * width, 2 * width, 3, stride=2)
        self.mixed1 = Mixed(2 * width, 4 * width)
        self.mixed2 = Mixed(4 * width, 4 * width)
        self.reduce2 = _unit(4 * width, 4 * width, 3, stride=2)
        self.mixed3 = Mixed(4 * width, 8 * width)
        self.dropout = nn.Dropout(drop_rate)
        self.fc = nn.Linear(self.num_features, num_classes)

    def forward_features(self, images: Tensor) -> Tensor:
        """Map (image, 3, size, size) to (image, 8·width, size/16, size/16)."""
        x = self.mixed2(self.mixed1(self.reduce1(self.stem(images))))
        return self.mixed3(self.reduce2(x))

    def forward_head(self, features: Tensor, pre_logits: bool = False) -> Tensor:
        """Pool a feature map and, unless `pre_logits`, classify it."""
        pooled = features.mean(dim=(2, 3))
        return pooled if pre_logits else self.fc(self.dropout(pooled))

    def forward(self, images: Tensor) -> Tensor:
        return self.forward_head(self.forward_features(images))
