"""Sizes past which input is refused before anything is allocated. docs/limits.md lists them."""

MODEL_FILE_BYTES = 1 << 30
DATA_BYTES = 4 << 30
TEXT_FILE_BYTES = 16 << 20
DESCRIPTION_BYTES = 64 << 20

LAYERS = 100_000
TENSORS = 800_000
TENSOR_ELEMENTS = 1 << 28
TENSOR_RANK = 8

NESTED_MODELS = 32
NESTED_FIELDS = 100
MESSAGE_FIELDS = 2_000_000
