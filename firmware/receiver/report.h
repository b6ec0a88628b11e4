/* What the loader firmware says about itself and its model, to people and to hosts. */
#ifndef REPORT_H
#define REPORT_H

#include <stdint.h>

/* Writes `count` bytes and a zero. What is not printable UTF-8 becomes '?'. */
void copy_as_text(char *text, const uint8_t *bytes, uint32_t count);

void reply_with_description(uint32_t offset);
void reply_with_problem(uint8_t status);

#endif
