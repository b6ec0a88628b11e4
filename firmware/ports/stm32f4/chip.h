/* STM32F4 */
#define RCC_CR REGISTER(0x40023800)
#define RCC_PLLCFGR REGISTER(0x40023804)
#define RCC_CFGR REGISTER(0x40023808)
#define RCC_AHB1ENR REGISTER(0x40023830)
#define RCC_APB1ENR REGISTER(0x40023840)
#define FLASH_ACR REGISTER(0x40023C00)
#define PWR_CR REGISTER(0x40007000)
#define PWR_CSR REGISTER(0x40007004)

#include "clock.h"

#define CHIP_RESET_HZ 16000000u
#define CHIP_GPIOA 0x40020000u
#define CHIP_GPIO_CLOCKS RCC_AHB1ENR
#define CHIP_GPIOA_CLOCK BIT(0)
#define CHIP_HAS_OLD_GPIO 0
#define CHIP_HAS_NEW_USART 0

enum { PWR_CLOCK = BIT(28), PREFETCH_AND_CACHES = BIT(8) | BIT(9) | BIT(10) };
enum { OVERDRIVE = BIT(16), OVERDRIVE_SWITCH = BIT(17) };

/* The Q output is unused, but must not exceed 48 MHz. */
#define PLL_Q ((16 * BOARD_PLL_N / BOARD_PLL_M + 47) / 48)

static void chip_wake(void) {} /* CCM has its clock from reset */

static int turn_on(uint32_t stage)
{
    PWR_CR |= stage;
    return becomes_set(&PWR_CSR, stage);
}

static int chip_start_clock(void)
{
    enable_clock(&RCC_APB1ENR, PWR_CLOCK);
    set_field(&PWR_CR, 3u << 14, BOARD_VOLTAGE_SCALE << 14);
    set_field(&RCC_PLLCFGR, 0x0FFFFFFFu, PLL_Q << 24 | (BOARD_PLL_P / 2 - 1) << 16 | BOARD_PLL_N << 6 | BOARD_PLL_M);
    const uint32_t dividers
        = APB_CODE(BOARD_APB2_DIVIDER) << 13 | APB_CODE(BOARD_APB1_DIVIDER) << 10;
    return start_pll() && (!BOARD_BOOST || (turn_on(OVERDRIVE) && turn_on(OVERDRIVE_SWITCH)))
        && slow_down_flash(PREFETCH_AND_CACHES) && switch_to_pll(dividers, 2, 2);
}
