/* Pyroscope's push.v1: a pprof with its labels. */
#ifndef SCALENE_RECORD_PUSH_PYROSCOPE_H
#define SCALENE_RECORD_PUSH_PYROSCOPE_H

#include "record/push/protocol.h"

extern const struct protocol pyroscope_protocol;

#endif
