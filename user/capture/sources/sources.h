/* All the sources. */
#ifndef SCALENE_CAPTURE_SOURCES_SOURCES_H
#define SCALENE_CAPTURE_SOURCES_SOURCES_H

#include "capture/sources/source.h"

/* It ends with NULL. */
extern const struct source *const all_sources[];

/* Calls a member of struct source on each that has it. */
#define SOURCES_CALL(member, ...)                                                                  \
	do {                                                                                       \
		for (const struct source *const *each = all_sources; *each; each++)                \
			if ((*each)->member)                                                       \
				(*each)->member(__VA_ARGS__);                                      \
	} while (0)

/* Returns NULL if no source takes that kind. */
event_handler sources_handler(enum event_kind kind);
/* Returns when the first of them is next due, or INT64_MAX. */
int64_t sources_step(struct context *context, GHashTable *processes);

#endif
