#include "board.h"
#include "port.h"
#include "print.h"

/* It answers every byte, so that a host that connects later can tell a fault from silence. */
void halt_on_fault(uint32_t pc, const char *cause_register, uint32_t cause)
{
    for (;;) {
        print("\nFAULT: pc 0x%x, %s 0x%x. Reset the board.\n", pc, cause_register, cause);
        while (board_poll() < 0) {
        }
    }
}
