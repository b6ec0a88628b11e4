/* STM32H743 and its kin, supplied by their linear regulator */
#define RCC_CR REGISTER(0x58024400)
#define RCC_CFGR REGISTER(0x58024410)
#define RCC_D1CFGR REGISTER(0x58024418)
#define RCC_D2CFGR REGISTER(0x5802441C)
#define RCC_D3CFGR REGISTER(0x58024420)
#define RCC_PLLCKSELR REGISTER(0x58024428)
#define RCC_PLLCFGR REGISTER(0x5802442C)
#define RCC_PLL1DIVR REGISTER(0x58024430)
#define RCC_AHB2ENR REGISTER(0x580244DC)
#define RCC_AHB4ENR REGISTER(0x580244E0)
#define FLASH_ACR REGISTER(0x52002000)
#define PWR_CSR1 REGISTER(0x58024804)
#define PWR_CR3 REGISTER(0x5802480C)
#define PWR_D3CR REGISTER(0x58024818)
#define DBGMCU_IDCODE REGISTER(0x5C001000)
#define AXI_SRAM_ISSUING REGISTER(0x51008108)

#include "clock.h"

#define CHIP_RESET_HZ 64000000u
#define CHIP_GPIOA 0x58020000u
#define CHIP_GPIO_CLOCKS RCC_AHB4ENR
#define CHIP_GPIOA_CLOCK BIT(0)
#define CHIP_HAS_OLD_GPIO 0
#define CHIP_HAS_NEW_USART 1

#define D2_SRAM_CLOCKS (7u << 29)
#define FIRST_AFTER_REVISION_Y 0x20000000u
enum { LINEAR_REGULATOR = BIT(1), VOLTAGE_READY = BIT(13), PLL_P_OUTPUT = BIT(16) };

/* For an input of 2 to 4, 4 to 8, or 8 to 16 MHz. */
#define PLL_INPUT_RANGE (BOARD_PLL_M > 16 ? 1u : BOARD_PLL_M > 8 ? 2u : 3u)

static void chip_wake(void)
{
    set_field(&PWR_CR3, 7, LINEAR_REGULATOR);
    becomes_set(&PWR_CSR1, VOLTAGE_READY);
    if (DBGMCU_IDCODE < FIRST_AFTER_REVISION_Y) {
        AXI_SRAM_ISSUING = 1; /* or reads of AXI SRAM may be corrupted */
    }
    enable_clock(&RCC_AHB2ENR, D2_SRAM_CLOCKS);
}

static void divide_buses(uint32_t ahb, uint32_t apb1, uint32_t apb2)
{
    RCC_D1CFGR = apb1 << 4 | ahb;
    RCC_D2CFGR = apb2 << 8 | apb1 << 4;
    RCC_D3CFGR = apb1 << 4;
}

static int chip_start_clock(void)
{
    set_field(&PWR_D3CR, 3u << 14, BOARD_VOLTAGE_SCALE << 14);
    RCC_PLLCKSELR = BOARD_PLL_M << 4;
    RCC_PLL1DIVR = 1u << 24 | 3u << 16 | (BOARD_PLL_P - 1) << 9 | (BOARD_PLL_N - 1);
    RCC_PLLCFGR = PLL_P_OUTPUT | PLL_INPUT_RANGE << 2;
    if (!becomes_set(&PWR_D3CR, VOLTAGE_READY) || !start_pll() || !slow_down_flash(0)) {
        return 0;
    }
    divide_buses(AHB_CODE(BOARD_AHB_DIVIDER), APB_CODE(BOARD_APB1_DIVIDER), APB_CODE(BOARD_APB2_DIVIDER));
    if (!switch_to_pll(0, 3, 3)) {
        divide_buses(0, 0, 0);
        return 0;
    }
    return 1;
}
