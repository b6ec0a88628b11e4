/* STM32F4: the PLL from the internal oscillator, and the console on USART2 (PA2, PA3). */
#include "board.h"

#include "board_settings.h"
#include "registers.h"

#define RCC_CR REGISTER(0x40023800)
#define RCC_PLLCFGR REGISTER(0x40023804)
#define RCC_CFGR REGISTER(0x40023808)
#define RCC_AHB1ENR REGISTER(0x40023830)
#define RCC_APB1ENR REGISTER(0x40023840)
#define FLASH_ACR REGISTER(0x40023C00)
#define PWR_CR REGISTER(0x40007000)
#define GPIOA_MODER REGISTER(0x40020000)
#define GPIOA_PUPDR REGISTER(0x4002000C)
#define GPIOA_AFRL REGISTER(0x40020020)
#define USART_SR REGISTER(0x40004400)
#define USART_DR REGISTER(0x40004404)
#define USART_BRR REGISTER(0x40004408)
#define USART_CR1 REGISTER(0x4000440C)

enum { PLL_ON = BIT(24), PLL_READY = BIT(25), USE_PLL = 2, USING_MASK = 3 << 2, USING_PLL = 2 << 2 };
enum { GPIOA_CLOCK = BIT(0), USART_CLOCK = BIT(17), PWR_CLOCK = BIT(28) };
enum { PREFETCH_AND_CACHES = BIT(8) | BIT(9) | BIT(10), WAIT_STATES_MASK = 7 };
enum { RECEIVED = BIT(5), ALL_SENT = BIT(6), READY_TO_SEND = BIT(7) };
enum { RECEIVER = BIT(2), TRANSMITTER = BIT(3), USART_ON = BIT(13) };

#define HSI_HZ 16000000u
#define BAUD 115200u

static uint32_t clock_hz = HSI_HZ, bus_hz = HSI_HZ;

/* Bounded, so that a clock that never comes (QEMU models none) leaves a slower, working board. */
static int becomes(const volatile uint32_t *status, uint32_t mask, uint32_t wanted)
{
    for (int tries = 20000; tries > 0; tries--) {
        if ((*status & mask) == wanted) {
            return 1;
        }
    }
    return 0;
}

static void enable(volatile uint32_t *clocks, uint32_t bit)
{
    *clocks |= bit;
    (void)*clocks; /* the block is usable only a few cycles later */
}

static void start_pll(void)
{
    enable(&RCC_APB1ENR, PWR_CLOCK);
    PWR_CR = (PWR_CR & ~(3u << 14)) | BOARD_VOLTAGE_SCALE << 14;
    RCC_PLLCFGR = (RCC_PLLCFGR & 0xF0000000u) | BOARD_PLLCFGR;
    RCC_CR |= PLL_ON;
    if (!becomes(&RCC_CR, PLL_READY, PLL_READY)) {
        return;
    }
    FLASH_ACR = PREFETCH_AND_CACHES | BOARD_WAIT_STATES;
    if (!becomes(&FLASH_ACR, WAIT_STATES_MASK, BOARD_WAIT_STATES)) {
        return;
    }
    RCC_CFGR = BOARD_BUS_DIVIDERS;
    RCC_CFGR = BOARD_BUS_DIVIDERS | USE_PLL;
    if (!becomes(&RCC_CFGR, USING_MASK, USING_PLL)) {
        RCC_CFGR = 0;
        return;
    }
    clock_hz = BOARD_CLOCK_HZ;
    bus_hz = BOARD_APB1_HZ;
}

void board_init(void)
{
    start_pll();
    enable(&RCC_AHB1ENR, GPIOA_CLOCK);
    enable(&RCC_APB1ENR, USART_CLOCK);
    GPIOA_AFRL = (GPIOA_AFRL & ~0xFF00u) | 0x7700u;
    GPIOA_PUPDR = (GPIOA_PUPDR & ~0xC0u) | 0x40u; /* an unconnected RX would pick up noise */
    GPIOA_MODER = (GPIOA_MODER & ~0xF0u) | 0xA0u;
    USART_BRR = (bus_hz + BAUD / 2) / BAUD;
    USART_CR1 = USART_ON | TRANSMITTER | RECEIVER;
}

uint32_t board_clock_hz(void) { return clock_hz; }

/* Reading the status and then the data also clears an overrun. */
uint8_t board_read(void)
{
    while (!(USART_SR & RECEIVED)) {
    }
    return (uint8_t)USART_DR;
}

void board_write(uint8_t byte)
{
    while (!(USART_SR & READY_TO_SEND)) {
    }
    USART_DR = byte;
}

void board_drain(void) { becomes(&USART_SR, ALL_SENT, ALL_SENT); }
