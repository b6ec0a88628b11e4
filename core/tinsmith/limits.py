"""Sizes past which input is refused before anything is allocated. docs/limits.md lists them."""

MODEL_FILE_BYTES = 1 << 30
DATA_BYTES = 4 << 30
TEXT_FILE_BYTES = 16 << 20
DESCRIPTION_BYTES = 64 << 20
IMAGE_PIXELS = 89_478_485  # Pillow's, which enforces it

LAYERS = 100_000
TENSORS = 800_000
TENSOR_ELEMENTS = 1 << 28
TENSOR_RANK = 8
WEIGHT_VALUES = 1 << 28
PORTS = 4096
DESIGN_LAYERS = 500
DESIGN_PARAMETERS = 50_000_000
EXPORT_BYTES = 64 << 20
PLACED_TENSORS = 4000

# A model past these is shown, and blocked from running.
RUN_VALUES = 1 << 30
RUN_OPERATIONS = 10**11
RUN_TIME_STEPS = 100_000

NESTED_MODELS = 32
NESTED_FIELDS = 100
MESSAGE_FIELDS = 2_000_000
