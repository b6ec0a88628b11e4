/* What every STM32 shares. The family's chip.h starts the clock, and the board's file says how. */
#include "board.h"

#include "chip.h"
#include "port.h"

#define USART(offset) REGISTER(BOARD_UART + (offset))
#if CHIP_HAS_NEW_USART
#define USART_CR1 USART(0x00)
#define USART_CR3 USART(0x08)
#define USART_BRR USART(0x0C)
#define USART_STATUS USART(0x1C)
#define USART_RECEIVED USART(0x24)
#define USART_TO_SEND USART(0x28)
enum { USART_ON = BIT(0), IGNORE_OVERRUN = BIT(12) };
#else
#define USART_STATUS USART(0x00)
#define USART_RECEIVED USART(0x04)
#define USART_TO_SEND USART(0x04)
#define USART_BRR USART(0x08)
#define USART_CR1 USART(0x0C)
enum { USART_ON = BIT(13) };
#endif
enum { RECEIVED = BIT(5), ALL_SENT = BIT(6), READY_TO_SEND = BIT(7) };
enum { RECEIVER = BIT(2), TRANSMITTER = BIT(3) };

#define GPIO(pin, offset) REGISTER(CHIP_GPIOA + 0x400 * ((pin) / 16) + (offset))

static uint32_t clock_hz;

/* `pin` counts from PA0, with 16 to a port. RX is pulled up: unconnected, it would pick up noise. */
static void connect(uint32_t pin, int is_input)
{
    const uint32_t index = pin % 16, nibble = 4 * (pin % 8);
    enable_clock(&CHIP_GPIO_CLOCKS, CHIP_GPIOA_CLOCK << pin / 16);
#if CHIP_HAS_OLD_GPIO
    enum { PULLED_INPUT = 0x8, ALTERNATE_OUTPUT = 0xA };
    GPIO(pin, 0x0C) |= BIT(index);
    set_field(&GPIO(pin, index / 8 * 4), 0xFu << nibble, (uint32_t)(is_input ? PULLED_INPUT : ALTERNATE_OUTPUT) << nibble);
#else
    set_field(&GPIO(pin, 0x20 + index / 8 * 4), 0xFu << nibble, BOARD_ALTERNATE << nibble);
    set_field(&GPIO(pin, 0x0C), 3u << 2 * index, (uint32_t)is_input << 2 * index);
    set_field(&GPIO(pin, 0x00), 3u << 2 * index, 2u << 2 * index);
#endif
}

/* A low-power UART divides in 256ths. */
#define DIVISOR(hz) ((uint32_t)(((uint64_t)(hz) * (BOARD_UART_IS_LOW_POWER ? 256 : 1) + BAUD / 2) / BAUD))

void board_wake(void) { chip_wake(); }

void board_init(void)
{
    stop_pll();
    const int is_fast = chip_start_clock();
    clock_hz = is_fast ? BOARD_CLOCK_HZ : CHIP_RESET_HZ;
    connect(BOARD_TX, 0);
    connect(BOARD_RX, 1);
    enable_clock(&REGISTER(BOARD_UART_CLOCKS), BIT(BOARD_UART_CLOCK_BIT));
    USART_CR1 = 0; /* a bootloader may have left it on, which locks its settings */
    USART_BRR = is_fast ? DIVISOR(BOARD_UART_HZ) : DIVISOR(CHIP_RESET_HZ);
#if CHIP_HAS_NEW_USART
    USART_CR3 = IGNORE_OVERRUN;
#endif
    USART_CR1 = USART_ON | TRANSMITTER | RECEIVER;
}

uint32_t board_clock_hz(void) { return clock_hz; }

/* On the older USART, reading the status and then the data also clears an overrun. */
int board_poll(void) { return USART_STATUS & RECEIVED ? (uint8_t)USART_RECEIVED : -1; }

void board_write(uint8_t byte)
{
    while (!(USART_STATUS & READY_TO_SEND)) {
    }
    USART_TO_SEND = byte;
}

void board_drain(void) { becomes_set(&USART_STATUS, ALL_SENT); }
