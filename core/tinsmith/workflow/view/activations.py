"""What one sample of the project's data becomes on its way through the model."""

import numpy as np

from tinsmith import engine
from tinsmith.errors import DataError
from tinsmith.graph import Graph
from tinsmith.numerics import Array
from tinsmith.progress import Progress, silent
from tinsmith.text import counted
from tinsmith.workflow.pipeline import Pipeline


def activation(
    pipeline: Pipeline, graph: Graph, name: str, sample: int, progress: Progress = silent
) -> Array:
    """The stored values of a tensor of `graph`, which is any stage of the pipeline's model."""
    feed, source = pipeline.feed, pipeline.model.imported
    if not 0 <= sample < len(feed):
        raise DataError(f"There is no sample {sample} among {counted(len(feed), 'sample')}.")
    inputs = []
    for given, taken, values in zip(
        source.inputs, graph.inputs, feed.runs(np.array([sample])), strict=True
    ):
        before, after = source[given].format, graph[taken].format
        inputs.append(values if before == after else after.encode(before.decode(values)))
    for done, (found, values) in enumerate(engine.trace(graph, inputs)):
        if found == name:
            return np.asarray(values[0])
        progress("Running", done, len(graph.nodes) + len(inputs))
    raise KeyError(name)
