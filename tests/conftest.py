import os

import pytest

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the workers are parallel already

from support import needs

pytest_plugins = [] if needs.qt_problem() else ["pytestqt.plugin"]


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")
    parser.addoption("--inferences", type=int, default=150, help="to send over the noisy line")
    parser.addoption("--fuzz-seconds", type=int, help="fuzz the loader that long, not briefly")


def _fail_if_skipped(report, config):
    if report.skipped and config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"skipped under --no-skips: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _fail_if_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _fail_if_skipped((yield), collector.config)


@pytest.fixture(autouse=True)
def private_virtual_flash(tmp_path, monkeypatch):
    monkeypatch.setenv("TINSMITH_STATE", str(tmp_path / "state"))


@pytest.fixture(scope="session")
def digits():
    """The bundled example, quantized."""
    from tinsmith.project import example_path
    from tinsmith.workflow.pipeline import Pipeline
    from tinsmith.workflow.quantize import quantize

    return quantize(Pipeline.open(example_path()), samples=100)


@pytest.fixture(scope="session")
def digits_firmware(digits):
    from tinsmith.workflow.board import deploy

    return deploy.build(digits)
