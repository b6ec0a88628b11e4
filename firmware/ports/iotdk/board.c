/* ARC IoT Development Kit: the PLL, and the console on UART0. */
#include "board.h"

#include "board_settings.h"
#include "port.h"
#include "registers.h"

#define AHBCLKDIV REGISTER(0xF000A004)
#define AHBCLKDIV_SEL REGISTER(0xF000A020)
#define CLKSEL REGISTER(0xF000A024)
#define PLLSTAT REGISTER(0xF000A028)
#define PLLCON REGISTER(0xF000A02C)

#define OSCILLATOR_HZ 16000000u
/* The user guide explains neither of these, but the vendor's own start-up writes them. */
#define CLKSEL_KEY 0x5A690000u
#define PLLCON_KEY 0x52000000u
enum { USE_PLL = 1, PLL_RESET = BIT(26), PLL_STABLE = BIT(2), EFLASH_AT_HALF_SPEED = 0x201 };

/* In auxiliary-register space: a pointer to these addresses would hit DCCM. */
#define UART_GET(offset) __builtin_arc_lr(0x80014000u + (offset))
#define UART_SET(offset, value) __builtin_arc_sr(value, 0x80014000u + (offset))
enum { DATA = 0x00, DIVISOR_LOW = 0x00, INTERRUPTS = 0x04, DIVISOR_HIGH = 0x04, FIFO = 0x08 };
enum { LINE_CONTROL = 0x0C, LINE_STATUS = 0x14, CLOCK_ENABLE = 0xC0 };
enum { EIGHT_BITS = 0x03, SHOW_DIVISOR = 0x80, CLEARED_FIFOS = 0x07 };
enum { RECEIVED = BIT(0), READY_TO_SEND = BIT(5), ALL_SENT = BIT(6) };

static uint32_t clock_hz;

static int start_pll(void)
{
    const uint32_t setting = (uint32_t)__builtin_ctz(BOARD_PLL_P) << 20 | BOARD_PLL_N << 4 | BOARD_PLL_M;
    CLKSEL = CLKSEL_KEY;
    PLLCON = setting | PLLCON_KEY;
    PLLCON = setting | PLL_RESET;
    PLLCON = setting;
    if (!becomes_set(&PLLSTAT, PLL_STABLE)) {
        return 0;
    }
    CLKSEL = CLKSEL_KEY | USE_PLL;
    AHBCLKDIV = EFLASH_AT_HALF_SPEED;
    AHBCLKDIV_SEL |= 1;
    return 1;
}

void board_init(void)
{
    clock_hz = start_pll() ? BOARD_CLOCK_HZ : OSCILLATOR_HZ;
    UART_SET(CLOCK_ENABLE, 1);
    UART_SET(INTERRUPTS, 0);
    UART_SET(FIFO, CLEARED_FIFOS);
    UART_SET(LINE_CONTROL, SHOW_DIVISOR | EIGHT_BITS);
    UART_SET(DIVISOR_LOW, (OSCILLATOR_HZ / 16 + BAUD / 2) / BAUD); /* whatever the PLL does */
    UART_SET(DIVISOR_HIGH, 0);
    UART_SET(LINE_CONTROL, EIGHT_BITS);
}

uint32_t board_clock_hz(void) { return clock_hz; }

int board_poll(void) { return UART_GET(LINE_STATUS) & RECEIVED ? (uint8_t)UART_GET(DATA) : -1; }

void board_write(uint8_t byte)
{
    while (!(UART_GET(LINE_STATUS) & READY_TO_SEND)) {
    }
    UART_SET(DATA, byte);
}

void board_drain(void)
{
    for (int tries = 100000; tries > 0 && !(UART_GET(LINE_STATUS) & ALL_SENT); tries--) {
    }
}
