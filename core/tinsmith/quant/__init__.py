"""Post-training quantization: observe ranges on samples, then derive number formats from them."""

from tinsmith.quant.calibrate import Ranges, observe_ranges
from tinsmith.quant.int8 import quantize_int8
from tinsmith.quant.settings import Quantization

__all__ = ["Quantization", "Ranges", "observe_ranges", "quantize_int8"]
