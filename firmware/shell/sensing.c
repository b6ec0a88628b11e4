/* Predicting from the sensor, for as long as nobody else wants the model. */
#include "app.h"
#include "inference.h"
#include "shell.h"

static int is_on;

int sensing_resume(void) { return is_on = app.read_sensor != 0; }

int sensing_pause(void)
{
    const int was_on = is_on;
    is_on = 0;
    return was_on;
}

void sensing_step(void)
{
    if (is_on) {
        inference_forget();
        if (app.read_sensor()) {
            command_predict();
        }
    }
}
