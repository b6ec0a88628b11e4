"""The few STM32F4 registers that the firmware touches, and a socket for the UART's wire.

They are strict where silicon is: a block without its clock, a wrong pin or a wrong baud rate is a
fault here, because on a board it would be silence.
"""

import select
import socket
from collections import deque

RCC_CR, RCC_PLLCFGR, RCC_CFGR = 0x4002_3800, 0x4002_3804, 0x4002_3808
RCC_AHB1ENR, RCC_APB1ENR = 0x4002_3830, 0x4002_3840
FLASH_ACR, PWR_CR = 0x4002_3C00, 0x4000_7000
GPIOA_MODER, GPIOA_PUPDR, GPIOA_AFRL = 0x4002_0000, 0x4002_000C, 0x4002_0020
USART_SR, USART_DR, USART_BRR, USART_CR1 = 0x4000_4400, 0x4000_4404, 0x4000_4408, 0x4000_440C
AIRCR, CFSR, CPACR, DEMCR = 0xE000_ED0C, 0xE000_ED28, 0xE000_ED88, 0xE000_EDFC
VTOR, DWT_CTRL, DWT_CYCCNT = 0xE000_ED08, 0xE000_1000, 0xE000_1004

_AFTER_RESET = {
    RCC_CR: 0x83, RCC_PLLCFGR: 0x2400_3010, RCC_CFGR: 0, RCC_AHB1ENR: 1 << 20, RCC_APB1ENR: 0,
    FLASH_ACR: 0, PWR_CR: 1 << 14,
    GPIOA_MODER: 0xA800_0000, GPIOA_PUPDR: 0x6400_0000, GPIOA_AFRL: 0,
    USART_SR: 0xC0, USART_DR: 0, USART_BRR: 0, USART_CR1: 0,
    AIRCR: 0xFA05_0000, CFSR: 0, CPACR: 0, DEMCR: 0, VTOR: 0, DWT_CTRL: 0, DWT_CYCCNT: 0,
}  # fmt: skip
# By the base of a block: the register and the bit that give it a clock.
_CLOCK_GATES = {
    GPIOA_MODER: (RCC_AHB1ENR, 0),
    USART_SR: (RCC_APB1ENR, 17),
    PWR_CR: (RCC_APB1ENR, 28),
}
_HSI_HZ, _BAUD, _HZ_PER_WAIT_STATE = 16_000_000, 115_200, 30_000_000
_USART_RUNNING = 1 << 13 | 1 << 3 | 1 << 2
_RECEIVED = 1 << 5


def pll_hz(pllcfgr: int) -> int:
    """The core's clock, with the PLL fed by the internal oscillator."""
    m, n, p = max(pllcfgr & 0x3F, 1), pllcfgr >> 6 & 0x1FF, 2 * ((pllcfgr >> 16 & 3) + 1)
    return _HSI_HZ * n // (m * p)


class Fault(Exception):
    """Completes the sentence "the firmware ..."."""


class SerialSocket:
    """A loopback port that serves one client at a time. With none, what is sent is lost."""

    def __init__(self) -> None:
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._client: socket.socket | None = None
        self.port: int = self._listener.getsockname()[1]
        self.incoming: deque[int] = deque()
        self._outgoing = bytearray()

    def send(self, byte: int) -> None:
        self._outgoing.append(byte)
        if byte in b"\n\xc1":  # the end of a line or a frame; the chip may now be busy for long
            self.flush()

    def flush(self) -> None:
        try:
            if self._client and self._outgoing:
                self._client.sendall(self._outgoing)
        except OSError:
            self._hang_up()
        self._outgoing.clear()

    def wait(self) -> None:
        """Sleeps until something arrives, or briefly."""
        self.flush()
        if not select.select([self._client or self._listener], [], [], 0.05)[0]:
            return
        if self._client is None:
            self._client, _ = self._listener.accept()
            self._client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return
        try:
            received = self._client.recv(4096)
        except OSError:
            received = b""
        self.incoming.extend(received)
        if not received:
            self._hang_up()

    def _hang_up(self) -> None:
        if self._client:
            self._client.close()
        self._client = None


class Peripherals:
    def __init__(self, wire: SerialSocket) -> None:
        self._wire = wire
        self.reset()

    def reset(self) -> None:
        self._wire.flush()
        self.registers = dict(_AFTER_RESET)
        self.reset_requested = False
        self._console_checked = False
        self._idle_polls = 0

    def read(self, address: int) -> int:
        wire = self._wire
        if address == USART_SR and self._console_checked:
            # One poll may come before a write; a second in a row is a wait for input.
            self._idle_polls += 1
            if self._idle_polls > 1 and not wire.incoming:
                wire.wait()
            return self.registers[USART_SR] | (_RECEIVED if wire.incoming else 0)
        if address == USART_DR and self._console_checked:
            self._idle_polls = 0
            return wire.incoming.popleft() if wire.incoming else 0
        self._check_access(address, "read")
        return self.read(address) if address in (USART_SR, USART_DR) else self.registers[address]

    def write(self, address: int, value: int) -> None:
        if address != USART_DR or not self._console_checked:
            self._check_access(address, "wrote to")
        if address == USART_DR:
            self._idle_polls = 0
            self._wire.send(value & 0xFF)
            return
        if address == RCC_CR:  # the PLL locks at once
            value = value & ~(1 << 25) | (value >> 24 & 1) << 25
        elif address == RCC_CFGR:
            value = value & ~0xC | (value & 3) << 2
        elif address == AIRCR:
            self.reset_requested = value >> 16 == 0x05FA and bool(value & 4)
        self.registers[address] = value
        self._console_checked = False
        if self._core_hz() > ((self.registers[FLASH_ACR] & 7) + 1) * _HZ_PER_WAIT_STATE:
            raise Fault("runs the core too fast for its flash wait states")

    def _check_access(self, address: int, verb: str) -> None:
        if address not in self.registers:
            raise Fault(f"{verb} {address:#010x}, a register that the virtual board lacks")
        if gate := _CLOCK_GATES.get(address & ~0x3FF):
            enables, bit = gate
            if not self.registers[enables] >> bit & 1:
                raise Fault(f"{verb} {address:#010x} before turning on that block's clock")
        if address in (USART_SR, USART_DR):
            self._check_console()

    def _check_console(self) -> None:
        registers = self.registers
        if registers[USART_CR1] & _USART_RUNNING != _USART_RUNNING:
            raise Fault("used USART2 without enabling it")
        if registers[GPIOA_MODER] & 0xF0 != 0xA0 or registers[GPIOA_AFRL] & 0xFF00 != 0x7700:
            raise Fault("used USART2 without giving it the pins PA2 and PA3")
        divider = registers[RCC_CFGR] >> 10 & 7
        baud = (self._core_hz() >> max(divider - 3, 0)) / max(registers[USART_BRR], 1)
        if abs(baud / _BAUD - 1) > 0.03:
            raise Fault(f"set USART2 to {baud:.0f} baud, not {_BAUD}")
        self._console_checked = True

    def _core_hz(self) -> int:
        if self.registers[RCC_CFGR] & 3 != 2:
            return _HSI_HZ
        return pll_hz(self.registers[RCC_PLLCFGR])
