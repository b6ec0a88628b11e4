"""How full the board's memories are, and how activations share the arena."""

from collections.abc import Sequence

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QStackedWidget, QWidget

from tinsmith.device.boards import Region
from tinsmith.text import byte_size
from tinsmith_app.gui import theme
from tinsmith_app.gui.document import Document
from tinsmith_app.gui.figures import Figures
from tinsmith_app.gui.memory.timeline import Timeline
from tinsmith_app.gui.widgets import (
    GAP,
    Card,
    ElidedLabel,
    EmptyState,
    column,
    draw_bar,
    holder,
    row,
    set_role,
)


class _Bar(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setFixedHeight(14)
        self.share = 0.0

    def paintEvent(self, event: QPaintEvent) -> None:
        colours = theme.colours()
        with QPainter(self) as painter:
            draw_bar(painter, QRectF(self.rect()), 1, colours.border)
            draw_bar(
                painter,
                QRectF(self.rect()),
                self.share,
                colours.bad if self.share > 1 else colours.accent,
            )


class _RegionCard(Card):
    def __init__(self) -> None:
        self.title, self._bar, self.legend = ElidedLabel("strong"), _Bar(), ElidedLabel("muted")
        super().__init__("", self.title, self._bar, self.legend)

    def show_region(self, region: Region, parts: Sequence[tuple[str, int]]) -> None:
        used = sum(size for _, size in parts)
        left = region.size - used
        self.title.setText(f"{region.name} at 0x{region.address:08X}, {byte_size(region.size)}")
        texts = [f"{name} {byte_size(size)}" for name, size in parts]
        texts.append(f"{byte_size(left)} free" if left >= 0 else f"{byte_size(-left)} too much")
        self.legend.setText("  ·  ".join(texts))
        set_role(self.legend, "muted" if left >= 0 else "bad")
        self._bar.share = used / region.size
        self._bar.update()


class MemoryPane(QStackedWidget):
    def __init__(self, document: Document, figures: Figures) -> None:
        super().__init__()
        self._figures = figures
        self._empty = EmptyState("No memory plan", "")
        self.flash, self.ram = _RegionCard(), _RegionCard()
        self.timeline, self.peak = Timeline(document), ElidedLabel("muted")
        arena = Card(
            "Activations (blue) and scratch (amber), layer by layer", self.peak, self.timeline
        )
        self.addWidget(self._empty)
        self.addWidget(
            holder(column(row(self.flash, self.ram, spacing=GAP), arena, spacing=GAP, margin=GAP))
        )
        figures.costs.changed.connect(self._refresh)

    def _refresh(self) -> None:
        costs = self._figures.costs.value
        self.setCurrentIndex(1 if costs else 0)
        if costs is None:
            self._empty.advice.setText(
                self._figures.costs.problem[:1000] or "It is being worked out."
            )
            return
        program, plan = costs.program, costs.program.plan
        self.flash.show_region(
            costs.board.flash,
            [("Weights", program.weight_bytes), ("code about", program.code_bytes)],
        )
        self.ram.show_region(
            costs.board.ram, [("Arena", plan.size), ("stack", program.ram_bytes - plan.size)]
        )
        self.timeline.show_program(program)
        step = plan.live_bytes.index(plan.lower_bound)
        where = f", in {program.steps[step].node.name}" if program.steps else ""
        self.peak.setText(
            f"The arena is {plan.size:,} bytes. Use peaks at {plan.lower_bound:,}{where}."
        )
