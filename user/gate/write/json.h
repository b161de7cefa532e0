/* The verdict for other programs. docs/ci.md lists the fields. */
#ifndef SCALENE_GATE_WRITE_JSON_H
#define SCALENE_GATE_WRITE_JSON_H

#include "gate/write/writer.h"

verdict_writer verdict_write_json;

#endif
