/* The requests that the loader firmware adds to the protocol, or answers in its own way. */
#include "app.h"
#include "frames.h"
#include "report.h"
#include "upload.h"

static void answer(uint8_t status) { frames_reply(status, NULL, 0); }

static void begin(const uint8_t *payload, uint32_t size)
{
    if (upload_begin(word_at(payload), word_at(payload + 4), payload + 8, size - 8)) {
        answer(OK);
    } else {
        reply_with_problem(REFUSED);
    }
}

static void take_part(uint32_t offset, const uint8_t *bytes, uint32_t count)
{
    if (upload.stage != UPLOAD_UNFINISHED || offset > upload.received) {
        answer(WRONG_INPUT);
    } else if (count > upload.size - offset) {
        answer(BAD_REQUEST);
    } else {
        upload_write(offset, bytes, count);
        answer(OK);
    }
}

/* A repeat gets the first answer again. */
static void load(uint32_t crc)
{
    if (upload.stage == UPLOAD_NONE || crc != upload.crc || upload.received < upload.size) {
        answer(WRONG_INPUT);
        return;
    }
    answer(STARTED);
    upload.oversize = 0;
    if (upload.stage == UPLOAD_UNFINISHED) {
        upload_finish();
    }
    reply_with_problem(upload.stage == UPLOAD_LOADED ? OK : REFUSED);
}

int receiver_answer(uint8_t type, const uint8_t *payload, uint32_t size)
{
    if (type == INFO && size == 4) {
        reply_with_description(word_at(payload));
    } else if (type == BEGIN && size >= 8 && size <= 8 + UPLOAD_NAME_BYTES) {
        begin(payload, size);
    } else if (type == PART && size >= 4) {
        take_part(word_at(payload), payload + 4, size - 4);
    } else if (type == LOAD && size == 4) {
        load(word_at(payload));
    } else if (type == TRACE) { /* the library has no hook between layers */
        answer(BAD_REQUEST);
    } else if ((type == WRITE || type == RUN || type == READ) && upload.stage != UPLOAD_LOADED) {
        reply_with_problem(NO_MODEL);
    } else {
        return 0;
    }
    return 1;
}
