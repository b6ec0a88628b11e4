"""Says that models arrive trained."""

from collections.abc import Callable

from tinsmith_app.gui.widgets import EmptyState, button


class TrainPane(EmptyState):
    def __init__(self, go_on: Callable[[], None]) -> None:
        super().__init__(
            "This version does not train",
            "Train in your own framework and open the file that it exports.",
            button("Go on to Quantize", go_on, "primary"),
        )
