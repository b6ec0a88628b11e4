"""The job that builds, flashes and then stays on the line to the board."""

import time
from queue import Empty, SimpleQueue
from threading import Event

from PySide6.QtCore import QObject, Signal

from tinsmith.device import flashing
from tinsmith.device.firmware import Firmware
from tinsmith.device.link import Link
from tinsmith.workflow import deploy
from tinsmith.workflow.pipeline import Pipeline
from tinsmith.workflow.predict import predict_sample
from tinsmith_app.gui.document import Document
from tinsmith_app.gui.jobs import Job

_KEY = "device"
_SECONDS_PER_SAMPLE = 0.6  # slow enough to watch
_SECONDS_FOR_A_PROMPT = 5
_MOST_TEXT = 1 << 16


class _Controls:
    """What the GUI thread and one job share."""

    def __init__(self) -> None:
        self.lines: SimpleQueue[str] = SimpleQueue()
        self.streaming, self.one_more, self.text_shown = Event(), Event(), Event()
        self.streaming.set()
        self.text_shown.set()


class Connection(QObject):
    started = Signal()
    changed = Signal()
    text = Signal(str)
    predicted = Signal(object)

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document, self.controls = document, _Controls()
        self.pipeline: Pipeline | None = None
        """The project as it was flashed."""
        self.firmware: Firmware | None = None
        self.address, self.has_samples = "", False
        self._active = False
        document.jobs.changed.connect(self._notice_end)

    @property
    def active(self) -> bool:
        return _KEY in self._document.jobs.running

    def flash(self, port: str | None) -> None:
        pipeline, controls = self._document.pipeline, _Controls()
        self.pipeline, self.controls, self.firmware = pipeline, controls, None
        self._document.jobs.start(
            _KEY, "Building", lambda job: self._work(job, pipeline, port, controls), lambda _: None
        )
        self._active = True
        self.started.emit()
        self.changed.emit()

    def close(self) -> None:
        self._document.jobs.cancel(_KEY)

    def _notice_end(self) -> None:
        if self._active and not self.active:
            self._active, self.firmware = False, None
            self.changed.emit()

    def _on_connected(self, firmware: Firmware, address: str, has_samples: bool) -> None:
        self.firmware, self.address, self.has_samples = firmware, address, has_samples
        self.changed.emit()

    def _on_text(self, text: str, controls: _Controls) -> None:
        self.text.emit(text)
        controls.text_shown.set()

    def _work(self, job: Job, pipeline: Pipeline, port: str | None, controls: _Controls) -> None:
        firmware = deploy.build(pipeline, job)
        with flashing.running(firmware, pipeline.board, port, job, always_flash=True) as link:
            feed = pipeline.usable_feed()
            job.post(self._on_connected, firmware, link.address, feed is not None)
            controls.lines.put("info")
            if feed is None:
                controls.lines.put("run")
            self._serve(job, link, pipeline, len(feed) if feed else 0, controls)

    def _serve(
        self, job: Job, link: Link, pipeline: Pipeline, samples: int, controls: _Controls
    ) -> None:
        unshown, index, due = "", 0, 0.0

        def collect(text: str) -> None:
            nonlocal unshown
            unshown = (unshown + text)[-_MOST_TEXT:]

        link.on_text = collect
        link.progress = lambda stage, done=0, total=0: job("")
        while True:
            job("")
            link.poll()
            if unshown:
                if controls.text_shown.is_set():  # one delivery at a time, however fast it comes
                    controls.text_shown.clear()
                    job.post(self._on_text, unshown, controls)
                    unshown = ""
                continue
            if not link.ready_for_line(_SECONDS_FOR_A_PROMPT):
                continue
            try:
                link.type_line(controls.lines.get_nowait())
                continue
            except Empty:
                pass
            wanted = controls.one_more.is_set() or (
                controls.streaming.is_set() and time.monotonic() > due
            )
            if samples and wanted:
                controls.one_more.clear()
                due = time.monotonic() + _SECONDS_PER_SAMPLE
                job.post(self.predicted.emit, predict_sample(pipeline, index % samples, link))
                index += 1
