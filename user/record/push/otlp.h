/* OpenTelemetry's profiles, as protocol buffers over HTTP. */
#ifndef SCALENE_RECORD_PUSH_OTLP_H
#define SCALENE_RECORD_PUSH_OTLP_H

#include "record/push/protocol.h"

extern const struct protocol otlp_protocol;

#endif
