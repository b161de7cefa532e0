/* Files, in the format that their ending names. */
#ifndef SCALENE_RECORD_SINKS_FILE_SINKS_H
#define SCALENE_RECORD_SINKS_FILE_SINKS_H

#include "record/sinks/sink.h"

/* One file, which holds the whole run. */
extern const struct sink_kind file_sink;
/* A strftime pattern, which names a file for each interval. */
extern const struct sink_kind file_series_sink;

#endif
