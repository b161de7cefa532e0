/* "-o -": the report on standard output. */
#ifndef SCALENE_RECORD_SINKS_STDOUT_SINK_H
#define SCALENE_RECORD_SINKS_STDOUT_SINK_H

#include "record/sinks/sink.h"

extern const struct sink_kind stdout_sink;

#endif
