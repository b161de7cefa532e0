/* For a terminal or the log of a job. */
#ifndef SCALENE_GATE_WRITE_TEXT_H
#define SCALENE_GATE_WRITE_TEXT_H

#include "gate/write/writer.h"

verdict_writer verdict_write_text;

#endif
