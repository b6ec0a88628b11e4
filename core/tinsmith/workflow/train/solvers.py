"""Training as Caffe's files describe it: a solver's settings, and a net's own."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from tinsmith.errors import ModelError
from tinsmith.formats import ModelFile
from tinsmith.formats.caffe import NetTraining, Solver, read_net_training, read_solver
from tinsmith.numerics.fillers import FILLERS
from tinsmith.train import Parameter
from tinsmith.train.plan import Hints
from tinsmith.workflow.loading import is_caffe, model_file
from tinsmith.workflow.pipeline import Pipeline
from tinsmith.workflow.train.designing import with_settings

_LOSSES = {
    "SoftmaxWithLoss": "cross_entropy",
    "SigmoidCrossEntropyLoss": "cross_entropy",
    "MultinomialLogisticLoss": "cross_entropy",
    "EuclideanLoss": "euclidean",
}


def _net(pipeline: Pipeline) -> NetTraining | None:
    source = pipeline.project.model
    return read_net_training(model_file(source)) if is_caffe(source) else None


def net_of(solver: Path) -> Path:
    found = read_solver(solver)
    if found.net is None:
        raise ModelError(
            f"{solver} trains '{found.net_name}', which is not beside it. "
            "Name the net as MODEL, and the solver with --solver."
        )
    return found.net


def with_net_settings(pipeline: Pipeline, keep: Collection[str] = ()) -> Pipeline:
    """The batch size, loss, mean and scale of a Caffe net. A mean or a scale that the project has,
    or that `keep` names, stays."""
    net = _net(pipeline)
    return _with_net(pipeline, net, keep) if net else pipeline


def _with_net(pipeline: Pipeline, net: NetTraining, keep: Collection[str]) -> Pipeline:
    if net.losses and net.losses[0] in _LOSSES:
        pipeline = with_settings(pipeline, loss=_LOSSES[net.losses[0]])
    if (given := net.train) is None:
        return pipeline
    if given.batch_size > 1:  # a net for deployment takes 1, and says nothing about training
        pipeline = with_settings(pipeline, batch_size=given.batch_size)
    steps, changes = pipeline.project.preprocessing, dict[str, Any]()
    if "scale" not in keep and steps.scale == (1.0,):
        changes["scale"] = (given.scale,)
    if "mean" not in keep and steps.mean == (0.0,) and not steps.mean_image:
        if given.mean_file:
            changes["mean_image"] = given.mean_file
        elif given.mean_name and pipeline.project.data:
            changes["mean"] = _channel_means(pipeline)
        elif given.mean_values:
            changes["mean"] = given.mean_values
    return pipeline.with_data(**changes)


def _channel_means(pipeline: Pipeline) -> list[float]:
    """They stand in for a mean image that is not at hand."""
    samples = pipeline.feed.ports[0].samples
    others = (0, 2, 3) if samples.ndim == 4 else None
    return [round(float(each), 3) for each in np.ravel(samples.mean(others, np.float64))]


def with_solver(pipeline: Pipeline, path: Path, keep: Collection[str] = ()) -> Pipeline:
    """The solver's settings, for any model."""
    solver, net = read_solver(path), _net(pipeline)
    if net and solver.weights and not pipeline.project.model.weights:
        pipeline = pipeline.with_model(solver.weights)
    if net and not net.losses and solver.net:  # the model is the net's form for deployment
        net = read_net_training(ModelFile(solver.net))
    pipeline = _with_net(pipeline, net, keep) if net else pipeline
    settings = pipeline.project.training
    tested = solver.test_iter * net.test.batch_size if net and net.test else 0
    return with_settings(
        pipeline,
        steps=solver.max_iter,
        batch_size=settings.batch_size * max(solver.iter_size, 1),
        seed=solver.random_seed % (1 << 32) if solver.random_seed >= 0 else settings.seed,
        optimizer=_optimizer(solver),
        schedule={
            "policy": solver.lr_policy,
            "rate": solver.base_lr,
            "gamma": solver.gamma,
            "power": solver.power,
            "step_size": max(solver.stepsize, 1),
            "milestones": solver.stepvalue,
        },
        weight_decay=solver.weight_decay,
        regularization=solver.regularization_type.lower(),
        clip_gradients=max(solver.clip_gradients, 0.0),
        validate_every=solver.test_interval,
        validation_samples=tested,
        report_every=solver.display,
        snapshot_every=solver.snapshot,
    )


def _optimizer(solver: Solver) -> dict[str, Any]:
    decays = {"RMSProp": solver.rms_decay, "AdaDelta": solver.momentum}
    return {
        "kind": solver.type.lower(),
        "momentum": solver.momentum,
        "decay": decays.get(solver.type, solver.momentum2),
        "epsilon": solver.delta,
    }


def hints(pipeline: Pipeline) -> tuple[Hints, list[str]]:
    """A Caffe net's multipliers and fillers, and a remark on each thing that is done otherwise."""
    if (net := _net(pipeline)) is None:
        return Hints(), []
    graph, fillers, remarks = pipeline.model.imported, {}, []
    for name, learning in net.learning.items():
        given = learning.filler
        if given.type not in FILLERS:
            raise ModelError(f"'{name}' has the filler '{given.type}'. Use {', '.join(FILLERS)}.")
        # Nets for deployment often name no filler, and Caffe's zeros could never learn.
        is_zero = (given.type, given.value) == ("constant", 0)
        if not (is_zero and name in graph.tensors and len(graph[name].shape) > 1):
            fillers[name] = given
    if net.losses and net.losses[0] not in _LOSSES:
        remarks.append(f"The net's {net.losses[0]} is replaced by the loss in the settings.")
    if net.train and (net.train.crop_size or net.train.mirror):
        remarks.append("Samples are not cropped or mirrored at random, as the net asks.")
    parameters = {n: Parameter(each.lr_mult, each.decay_mult) for n, each in net.learning.items()}
    return Hints(parameters, fillers, net.frozen_statistics), remarks
