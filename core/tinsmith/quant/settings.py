"""What a project says about its number formats."""

from typing import Annotated, Literal

from msgspec import Meta

from tinsmith.documents import Section

_Bound = Annotated[float, Meta(gt=-3.5e38, lt=3.5e38)]


class Quantization(Section, frozen=True):
    scheme: Literal["int8"]
    samples: int
    model_sha256: str
    """Of the model file that the ranges were observed on."""
    ranges: dict[str, tuple[_Bound, _Bound]]
