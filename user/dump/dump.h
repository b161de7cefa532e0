/* Looks once at running processes. It only reads: nothing is stopped, signalled or written. */
#ifndef SCALENE_DUMP_DUMP_H
#define SCALENE_DUMP_DUMP_H

#include "dump/model.h"
#include "dump/options.h"

struct dump_failure {
	pid_t pid;
	char *message;
};

struct dump {
	GPtrArray *processes; /* struct dump_process, parents first */
	GArray *failures;     /* struct dump_failure */
};

/* `pids` is an array of pid_t. */
struct dump dump_take(const GArray *pids, const struct dump_options *options);
void dump_clear(struct dump *dump);

#endif
