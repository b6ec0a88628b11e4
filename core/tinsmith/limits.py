"""Sizes past which input is refused before anything is allocated for it."""

MODEL_FILE_BYTES = 1 << 30
DATA_BYTES = 4 << 30
TEXT_FILE_BYTES = 16 << 20
TENSOR_ELEMENTS = 1 << 28
TENSOR_RANK = 8
LAYERS = 100_000
