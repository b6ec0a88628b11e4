#include "app.h"
#include "board.h"
#include "print.h"
#include "shell.h"

int main(void)
{
    board_init();
    print("\nTinsmith: %s on %s. Type 'help'.\n> ", app.name, app.chip);
    for (;;) {
        const int byte = board_poll();
        if (byte < 0) {
            continue;
        }
        if (frames_receive(byte)) {
            console_discard_line();
        } else {
            console_receive(byte);
        }
    }
}
