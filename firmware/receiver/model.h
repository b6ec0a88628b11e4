/* In the loader firmware, this takes the place of a generated model's header. */
#ifndef MODEL_H
#define MODEL_H

#define MODEL_IS_SENT
#define MODEL_LAYER_COUNT 0

void *model_input(int index);
void *model_output(int index);
int model_run(void);

#endif
