/* One serial line carries both: text that a person types, and frames from a host. */
#ifndef SHELL_H
#define SHELL_H

#include <stdint.h>

/* Returns 0 if the byte belongs to no frame, and so is text. */
int frames_receive(uint8_t byte);

void console_receive(uint8_t byte);
void console_discard_line(void);

/* Carries out one line, in lower case. */
void command_run(char *line);
/* Runs the model on what its inputs hold, and prints the result. */
void command_predict(void);

/* Returns 0 if there is no sensor. */
int sensing_resume(void);
/* Returns 0 if it was paused already. */
int sensing_pause(void);
void sensing_step(void);

#endif
