#include "app.h"
#include "board.h"
#include "print.h"
#include "shell.h"

static void receive(uint8_t byte)
{
    /* Not for a line's end: a host asks for a prompt that way, and an LF follows 'sensor'. */
    const int was_sensing = byte != '\n' && byte != '\r' && sensing_pause();
    if (frames_receive(byte)) {
        console_discard_line();
        return;
    }
    if (was_sensing) {
        print("\nThe sensor is paused. Type 'sensor' to go on.\n");
    }
    console_receive(byte);
}

int main(void)
{
    board_init();
    print("\nTinsmith: %s on %s. Type 'help'.\n> ", app.name, app.chip);
    if (sensing_resume()) {
        app.start_sensor();
    }
    for (;;) {
        const int byte = board_poll();
        if (byte < 0) {
            sensing_step();
        } else {
            receive((uint8_t)byte);
        }
    }
}
