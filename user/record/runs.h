/* A launch from its fork to its exit status, which both of these return. */
#ifndef SCALENE_RECORD_RUNS_H
#define SCALENE_RECORD_RUNS_H

#include "record/session.h"

int run_once(struct session_options options, struct sinks *sinks);
/* --repeat: one profile of all the runs. It stops at the first that fails or is interrupted. */
int run_repeatedly(struct session_options options, struct sinks *sinks, unsigned count);

#endif
