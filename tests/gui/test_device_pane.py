"""The Device pane's console."""

from PySide6.QtCore import Qt

from tinsmith.device.flashing import flashed_virtual_image


def test_the_console_takes_commands_in_turn_and_recalls_them(window, qtbot):
    window.click(window.start_page.example_button)
    window.settle()
    window.go_to("Device")
    pane = window.device_pane
    entry, log = pane.console.entry, pane.console.log
    window.click(pane.flash_button)
    window.wait(entry.isEnabled)
    assert flashed_virtual_image() == pane.connection.firmware.image
    window.type(entry, "run 2")
    window.type(entry, "help")
    window.wait(lambda: "restart the chip" in log.toPlainText())
    assert "> run 2\nsample 2\n" in log.toPlainText()
    recalled = []
    for key in [Qt.Key.Key_Up] * 3 + [Qt.Key.Key_Down] * 2:
        qtbot.keyClick(entry, key)
        recalled.append(entry.text())
    assert recalled == ["help", "run 2", "run 2", "help", ""]
