/* Gives each interval's profiles to the sinks, on a thread that no event waits for. */
#ifndef SCALENE_AGENT_WRITER_H
#define SCALENE_AGENT_WRITER_H

#include "record/sinks/sinks.h"

struct writer_counts {
	uint64_t profiles, failed;
	uint64_t samples;
	int64_t busy_since_ns; /* 0 while it is idle */
};

struct writer;

/* The sinks must outlast it. */
struct writer *writer_create(struct sinks *sinks);
/* Waits for what is being written. Accepts NULL. */
void writer_destroy(struct writer *writer);

/* Takes over the profiles of the interval that has just ended. */
void writer_submit(struct writer *writer, GPtrArray *profiles);
/* Waits until all is written. Nothing more may be submitted. */
void writer_finish(struct writer *writer);
struct writer_counts writer_count(const struct writer *writer);

#endif
