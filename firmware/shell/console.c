/* Line editing for any terminal: CR, LF or both end a line; Backspace and Delete both erase. */
#include "board.h"
#include "print.h"
#include "shell.h"

enum { CTRL_C = 0x03, BACKSPACE = 0x08, ESCAPE = 0x1B, DELETE = 0x7F };

static char line[48];
static uint32_t length; /* as typed, which may be more than was kept */
static uint8_t previous;
static int in_sequence;

void console_discard_line(void)
{
    length = 0;
    previous = 0;
    in_sequence = 0;
}

/* Arrow and function keys arrive as ESC, then [ or O, then parameters, then a final letter. */
static int swallowed(uint8_t byte, uint8_t before)
{
    if (before == ESCAPE && (byte == '[' || byte == 'O')) {
        return in_sequence = 1;
    }
    if (in_sequence && byte >= ' ') {
        in_sequence = byte < '@';
        return 1;
    }
    return in_sequence = 0;
}

static void end_line(void)
{
    print("\n");
    if (length < sizeof line) {
        line[length] = '\0';
        command_run(line);
    } else {
        print("That line is too long. Type 'help'.\n");
    }
    length = 0;
    print("> ");
}

void console_receive(uint8_t byte)
{
    const uint8_t before = previous;
    previous = byte;

    if (swallowed(byte, before)) {
        return;
    }
    if (byte == '\r' || (byte == '\n' && before != '\r')) {
        end_line();
    } else if (byte == CTRL_C) {
        length = 0;
        end_line();
    } else if ((byte == BACKSPACE || byte == DELETE) && length > 0) {
        length--;
        print("\b \b");
    } else if (byte == '\t' || (byte >= ' ' && byte < DELETE)) {
        const uint8_t shown = byte == '\t' ? ' ' : byte;
        if (length < sizeof line) {
            line[length] = (char)(shown >= 'A' && shown <= 'Z' ? shown - 'A' + 'a' : shown);
        }
        length++;
        board_write(shown);
    }
}
