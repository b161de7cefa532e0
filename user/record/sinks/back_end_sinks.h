/* Sinks that send each interval to a server. Their target is its URL. */
#ifndef SCALENE_RECORD_SINKS_BACK_END_SINKS_H
#define SCALENE_RECORD_SINKS_BACK_END_SINKS_H

#include "record/sinks/sink.h"

extern const struct sink_kind pyroscope_sink, otlp_sink;

#endif
