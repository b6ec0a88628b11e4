"""Each rewrite rule: when it fires, what it leaves, and that the outputs do not change."""

import pytest

from support import oracles
from support.onnx_models import Builder
from support.targets import assert_same, random_inputs
from tinsmith import engine
from tinsmith.formats import read_model
from tinsmith.graph.optimize import optimize


def _conv(b, x, channels=4):
    return b.add("Conv", x, b.random(channels, b.shape(x)[1], 3, 3), pads=[1] * 4)


def _norm(b, x):
    count = b.shape(x)[1]
    statistics = [b.random(count) for _ in range(3)] + [b.constant([0.5] * count)]
    return b.add("BatchNormalization", x, *statistics)


def _dense(b, x):
    return b.add("MatMul", b.add("Flatten", x), b.random(4 * 25, 3))


def _residual(b, x):
    first = _conv(b, x)
    return [_dense(b, b.add("Relu", b.add("Add", first, _conv(b, first))))]


def _shared(b, x):
    first = _conv(b, x)
    return [_dense(b, b.add("Relu", first)), _dense(b, first)]


CASES = {
    "fold_batch_norm": (lambda b, x: [_dense(b, _norm(b, _conv(b, x)))], "Conv, Dense"),
    "fold_bias": (lambda b, x: [b.add("Add", b.random(3), _dense(b, _conv(b, x)))], "Conv, Dense"),
    "fuse_activation": (lambda b, x: [_dense(b, b.add("Relu", _conv(b, x)))], "Conv + ReLU, Dense"),
    "sink_transpose": (_residual, "Conv, Conv, Add + ReLU, Dense"),
    "fold_transpose_into_dense": (_shared, "Conv, ReLU, Dense, Dense"),
    "batch_norm_to_depthwise": (
        lambda b, x: [_dense(b, _norm(b, b.add("Relu", _conv(b, x))))],
        "Conv + ReLU, DepthwiseConv, Dense",
    ),
    "drop_identity": (
        lambda b, x: [b.add("Identity", _dense(b, b.add("Dropout", _conv(b, x))))],
        "Conv, Dense",
    ),
    "transpose_to_reshape": (lambda b, x: [_conv(b, _conv(b, x), channels=1)], "Conv, Conv"),
    "use_channels_last": (lambda b, x: [_conv(b, _conv(b, x))], "Conv, Conv, Transpose"),
}


@pytest.mark.parametrize("rule", CASES)
def test_a_rule_fires_and_keeps_the_outputs(rule, tmp_path):
    build, kinds = CASES[rule]
    b = Builder()
    path = b.save(tmp_path / "model.onnx", *build(b, b.input(1, 1, 5, 5)))
    imported = read_model(path)
    before = list(imported.nodes)
    graph, log = optimize(imported)
    assert rule in [entry.rule for entry in log]
    assert ", ".join(kind for kind in map(graph.kind, graph.nodes) if kind != "Reshape") == kinds
    assert list(imported.nodes) == before
    inputs = random_inputs(graph, 3)
    assert_same(engine.run(graph, inputs), oracles.onnx_runtime(path, inputs), 1e-5)


def test_the_work_grows_with_the_number_of_layers(tmp_path):
    def rewrites(layers):
        b = Builder()
        x, weights = b.input(1, 2, 4, 4), b.random(2, 2, 1, 1)
        for _ in range(layers):
            x = b.add("Add", x, b.add("Relu", b.add("Conv", x, weights)))
        return len(optimize(read_model(b.save(tmp_path / "model.onnx", x)))[1])

    assert rewrites(300) <= 11 * rewrites(30)
