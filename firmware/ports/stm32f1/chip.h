/* STM32F1 */
#define RCC_CR REGISTER(0x40021000)
#define RCC_CFGR REGISTER(0x40021004)
#define RCC_APB2ENR REGISTER(0x40021018)
#define FLASH_ACR REGISTER(0x40022000)

#include "clock.h"

#define CHIP_RESET_HZ 8000000u
#define CHIP_GPIOA 0x40010800u
#define CHIP_GPIO_CLOCKS RCC_APB2ENR
#define CHIP_GPIOA_CLOCK BIT(2)
#define CHIP_HAS_OLD_GPIO 1
#define CHIP_HAS_NEW_USART 0

enum { PREFETCH = BIT(4) };

static void chip_wake(void) {}

/* The PLL gets half of the internal oscillator, and has only a multiplier. */
static int chip_start_clock(void)
{
    const uint32_t multiplier = (BOARD_PLL_N - 2) << 18;
    const uint32_t dividers = APB_CODE(BOARD_APB2_DIVIDER) << 11 | APB_CODE(BOARD_APB1_DIVIDER) << 8;
    RCC_CFGR = multiplier;
    return start_pll() && slow_down_flash(PREFETCH) && switch_to_pll(multiplier | dividers, 2, 2);
}
