"""The four-layer convolutional embedding that Vinyals et al. (2016) use on Omniglot."""

from torch import nn


def four_layers(channels: int = 1, width: int = 64) -> nn.Sequential:
    """Map (image, channels, 28, 28) to (image, width)."""
    # ReLU commutes with the maximum, and is four times cheaper after it.
    blocks = [
        nn.Sequential(
            nn.Conv2d(inputs, width, 3, padding=1, bias=False),
            nn.BatchNorm2d(width),
            nn.MaxPool2d(2),
            nn.ReLU(),
        )
        for inputs in (channels, width, width, width)
    ]
    return nn.Sequential(*blocks, nn.Flatten())
