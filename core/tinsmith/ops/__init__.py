"""One definition per operator: its shape rule, its float and int8 arithmetic, and its cost.

Shapes are those of one run of the model, with the file's own leading axis. The arrays that the
arithmetic takes have one more axis in front, for the samples of a batch; a constant's is 1 long.
"""

from tinsmith.ops.base import Activation, Formats, Fusable, Op, Opaque
from tinsmith.ops.elementwise import Add, BatchNorm, Clamp
from tinsmith.ops.layout import TO_CHANNELS_FIRST, TO_CHANNELS_LAST, ChannelsFirst
from tinsmith.ops.pool import AveragePool, MaxPool, Pool
from tinsmith.ops.shape import Reshape, Transpose
from tinsmith.ops.softmax import Softmax
from tinsmith.ops.weighted import Conv, Dense, Weighted
from tinsmith.ops.window import Window

__all__ = [
    "TO_CHANNELS_FIRST",
    "TO_CHANNELS_LAST",
    "Activation",
    "Add",
    "AveragePool",
    "BatchNorm",
    "ChannelsFirst",
    "Clamp",
    "Conv",
    "Dense",
    "Formats",
    "Fusable",
    "MaxPool",
    "Op",
    "Opaque",
    "Pool",
    "Reshape",
    "Softmax",
    "Transpose",
    "Weighted",
    "Window",
]
