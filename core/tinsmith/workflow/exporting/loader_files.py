"""The on-device ONNX loader for a user's own firmware, and a copy of the model that it takes."""

from pathlib import Path

from tinsmith import limits
from tinsmith.codegen import write_export
from tinsmith.codegen.export import check_name
from tinsmith.codegen.loader import loader_sources
from tinsmith.errors import TinsmithError
from tinsmith.files import read_bytes, write_atomically
from tinsmith.project import is_read_by
from tinsmith.workflow.pipeline import Pipeline
from tinsmith.workflow.save import loadable_onnx

_PRODUCER = b"\x12\x08Tinsmith"  # the field that follows the two bytes of a file's IR version


def export(pipeline: Pipeline, folder: Path, name: str = "model") -> list[Path]:
    check_name(name)
    path, model = folder / f"{name}.onnx", loadable_onnx(pipeline)
    check_replaceable(pipeline, path)
    files = write_export(loader_sources(), folder)
    write_atomically(path, model)
    return [*files, path]


def check_replaceable(pipeline: Pipeline, model: Path) -> None:
    if is_read_by(pipeline.project, model):
        raise TinsmithError(f"{model} is a file that the project reads. Choose another folder.")
    if model.exists() and not read_bytes(model, limits.MODEL_FILE_BYTES).startswith(_PRODUCER, 2):
        raise TinsmithError(f"{model} was not written by Tinsmith. Choose another folder or name.")


def notes(pipeline: Pipeline) -> list[str]:
    left_out = "The loader runs the float model; quantization is left out."
    return [left_out] if pipeline.project.quantization else []
