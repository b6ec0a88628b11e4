"""Boards, toolchains, firmware, flashing, the serial link and the virtual board.

Nothing is imported here, so that the virtual board's process loads only what it needs.
"""
