/* The model as the shell sees it. app.c, which is generated, fills this in. */
#ifndef APP_H
#define APP_H

#include <stdint.h>

typedef enum { APP_FLOAT32, APP_INT8, APP_UINT8, APP_INT16, APP_INT32, APP_INT64 } app_type;

/* An integer stands for scale x (value - zero_point). */
typedef struct {
    const char *summary;
    uint32_t count, bytes;
    app_type type;
    float scale;
    int32_t zero_point;
} app_tensor;

typedef struct {
    const void *const *inputs;
    int32_t expected; /* the class that it is labelled with, or -1 */
} app_sample;

typedef struct {
    const char *name, *chip, *build;
    const char *description; /* JSON, for the host */
    uint32_t description_bytes;
    const app_tensor *inputs, *outputs;
    uint32_t input_count, output_count;
    const app_sample *samples;
    uint32_t sample_count;
    const char *const *labels;
    uint32_t label_count;
    void (*start_sensor)(void); /* both null without a sensor */
    int (*read_sensor)(void);
} app_model;

extern const app_model app;

#endif
