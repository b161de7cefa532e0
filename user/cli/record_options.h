/* The options that say what to capture, and when. */
#ifndef SCALENE_CLI_RECORD_OPTIONS_H
#define SCALENE_CLI_RECORD_OPTIONS_H

#include "util/util.h"

struct options;

struct record_options {
	GArray *pids;        /* pid_t */
	double duration_sec; /* 0 for no limit */
	double interval_sec; /* 0 to write only at the end */
	bool on, off, save;
	bool live;
	bool sudo;
	bool small_objects;
};

void record_options_init(struct options *options);
/* Rejects options that do not go together, once all are known. */
bool record_options_settle(struct options *options, GError **error);
void record_options_clear(struct options *options);

#endif
