/* The options that say what to capture, and when. */
#ifndef SCALENE_CLI_OPTIONS_RECORD_OPTIONS_H
#define SCALENE_CLI_OPTIONS_RECORD_OPTIONS_H

#include "cli/options/option.h"

struct record_options {
	GArray *pids;             /* pid_t */
	double duration_sec;      /* 0 for no limit */
	double interval_sec;      /* 0 to write only at the end */
	const char *program_path; /* as it was typed */
	bool on, off, save;
	bool live;
	bool sudo;
	bool small_objects;
	bool no_heap;
};

option_setter record_add_pid, record_set_duration, record_set_interval, record_set_overhead,
	record_set_period, record_set_program_path, record_add_only, record_add_exclude;

void record_options_init(struct options *options);
/* Rejects options that do not go together, once all are known. */
bool record_options_settle(struct options *options, GError **error);
void record_options_clear(struct options *options);

#endif
