"""Numbers as they travel, and the bounds on what a worker may send."""

import math
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

Text = Annotated[str, Meta(max_length=4000)]
Count = Annotated[int, Meta(ge=0, le=10_000_000)]
Shape = Annotated[list[Count], Meta(max_length=8)]


class Array(Struct):
    shape: Shape
    data: bytes  # little-endian float64, which holds every dtype that the katas use

    def __post_init__(self) -> None:
        if len(self.data) != 8 * math.prod(self.shape) or math.prod(filter(None, self.shape)) > 1e8:
            raise ValueError("the data does not fit the shape")

    @property
    def values(self) -> np.ndarray:
        return np.frombuffer(self.data, "<f8").reshape(self.shape)
