"""Number formats, and the integer arithmetic that the engine and the C kernels share."""

from tinsmith.numerics.formats import (
    FLOAT32,
    Affine,
    Array,
    Fixed,
    Float32,
    NumberFormat,
    Shape,
    Whole,
)

__all__ = ["FLOAT32", "Affine", "Array", "Fixed", "Float32", "NumberFormat", "Shape", "Whole"]
