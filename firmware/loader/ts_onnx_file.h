/* The parts of an ONNX file. Functions that can fail return 0, and leave the cause in the report. */
#ifndef TS_ONNX_FILE_H
#define TS_ONNX_FILE_H

#include "ts_onnx_wire.h"

/* Field numbers from onnx.proto. */
enum { TSO_GRAPH_NODE = 1, TSO_GRAPH_INITIALIZER = 5, TSO_GRAPH_INPUT = 11, TSO_GRAPH_OUTPUT = 12 };
enum { TSO_NODE_INPUT = 1, TSO_NODE_OUTPUT = 2, TSO_NODE_NAME = 3, TSO_NODE_OPERATOR = 4, TSO_NODE_DOMAIN = 7 };
enum { TSO_TENSOR_NAME = 8, TSO_PORT_NAME = 1 };

enum { TSO_FLOAT = 1 }; /* the element type */

int tso_open(tso_report *report, const void *file, size_t file_bytes, tso_span *graph, int32_t *opset);
int tso_is_standard(tso_span domain);

/* Checks the rank and the sizes against the limits, and fills in the count. */
int tso_count(tso_report *report, ts_onnx_shape *shape);

int tso_input_shape(tso_report *report, tso_span input, ts_onnx_shape *shape);

int32_t tso_element_type(tso_report *report, tso_span tensor);
int tso_float_tensor(tso_report *report, tso_span tensor, ts_onnx_weight *weight);
/* Reads int64 or bool elements. Returns how many, which is at most TS_ONNX_MAX_RANK. */
int32_t tso_whole_tensor(tso_report *report, tso_span tensor, int32_t *values);

/* A node's attributes. A list gives its length, or -1 if it is absent; past `room` it fails. */
int32_t tso_int(tso_report *report, tso_span node, const char *name, int32_t otherwise);
float tso_float(tso_report *report, tso_span node, const char *name, float otherwise);
int32_t tso_ints(tso_report *report, tso_span node, const char *name, int32_t *values, int32_t room);
tso_span tso_string(tso_report *report, tso_span node, const char *name);
tso_span tso_tensor(tso_report *report, tso_span node, const char *name);

#endif
