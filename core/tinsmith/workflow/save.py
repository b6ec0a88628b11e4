"""Writing a project's model, trained or quantized as it now is, for other tools."""

from pathlib import Path

from tinsmith.documents import paths_in
from tinsmith.errors import TinsmithError
from tinsmith.files import is_among, write_atomically
from tinsmith.graph.blockers import find_blockers
from tinsmith.graph.rewrite import rewrite
from tinsmith.progress import Progress, silent
from tinsmith.workflow.pipeline import Pipeline

SAVED_KINDS = {".onnx": "ONNX", ".keras": "Keras", ".h5": "Keras HDF5", ".tflite": "TFLite"}


def save_model(pipeline: Pipeline, path: Path, progress: Progress = silent) -> None:
    """The suffix chooses the format. Preprocessing stays in the project."""
    suffix = path.suffix.lower()
    if suffix not in SAVED_KINDS:
        raise TinsmithError(
            f"Cannot tell what to write as {path}. End it in {', '.join(SAVED_KINDS)}."
        )
    if is_among(path, map(Path, paths_in(pipeline.project))):
        raise TinsmithError(f"{path} is a file that the project reads. Choose another name.")
    graph, quantized_here = pipeline.graph, pipeline.project.quantization is not None
    if not quantized_here:  # the user's own layers, less those that lead to no output
        imported, _ = rewrite(pipeline.model.imported, [])
        graph = imported if imported.is_float and not find_blockers(imported) else graph
    progress("Saving")
    if suffix == ".onnx":
        from tinsmith.formats.onnx import to_onnx

        write_atomically(path, to_onnx(graph, float_interface=quantized_here))
    else:
        from tinsmith.formats import keras

        keras.write(graph, path, progress)
