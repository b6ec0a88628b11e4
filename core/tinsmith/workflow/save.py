"""Writing a project's model, trained or quantized as it now is, for other tools."""

from pathlib import Path

from tinsmith.codegen import loader
from tinsmith.errors import ModelError, TinsmithError
from tinsmith.files import write_atomically
from tinsmith.formats.writing import write_model
from tinsmith.graph.blockers import Blocker, find_blockers, refuse_blocked
from tinsmith.graph.rewrite import rewrite
from tinsmith.progress import Progress, silent
from tinsmith.project import refuse_if_read_by
from tinsmith.workflow.pipeline import Pipeline

SAVED_KINDS = {".onnx": "ONNX", ".keras": "Keras", ".h5": "Keras HDF5", ".tflite": "TFLite"}


def loadable_onnx(pipeline: Pipeline) -> bytes:
    """The float model, in the operators of the on-device loader, however it is quantized here."""
    from tinsmith.formats.onnx import spell_out, to_onnx

    graph = pipeline.runnable
    if not graph.is_float:
        raise ModelError(
            f"{pipeline.name} is quantized, and the loader runs float models only. "
            "Use the float model, or compile this one in."
        )
    model = spell_out(to_onnx(graph))
    lacking = [node for node in model.graph.node if node.op_type not in loader.OPERATORS]
    reason = "the loader does not have this operator; a model that is compiled in may use it"
    refuse_blocked([Blocker(node.name, node.op_type, reason) for node in lacking], pipeline.name)
    return bytes(model.SerializeToString())


def save_model(
    pipeline: Pipeline, path: Path, progress: Progress = silent, for_loader: bool = False
) -> None:
    """The suffix chooses the format. Preprocessing stays in the project."""
    suffix = path.suffix.lower()
    if for_loader and suffix != ".onnx":
        raise TinsmithError(f"The loader reads ONNX, which {path} is not. End it in .onnx.")
    if suffix not in SAVED_KINDS:
        raise TinsmithError(
            f"Cannot tell what to write as {path}. End it in {', '.join(SAVED_KINDS)}."
        )
    refuse_if_read_by(pipeline.project, path)
    if for_loader:
        write_atomically(path, loadable_onnx(pipeline))
        return
    graph, quantized_here = pipeline.graph, pipeline.project.quantization is not None
    if not quantized_here:  # the user's own layers, less those that lead to no output
        imported, _ = rewrite(pipeline.model.imported, [])
        graph = imported if imported.is_float and not find_blockers(imported) else graph
    progress("Saving")
    write_model(graph, path, float_interface=quantized_here)
