#include "capture/sources/sources.h"

#include "capture/sources/source_list.h"

#define SOURCE(name) extern const struct source name##_source;
EACH_SOURCE
#undef SOURCE

#define SOURCE(name) &name##_source,
const struct source *const all_sources[] = { EACH_SOURCE NULL };

event_handler sources_handler(enum event_kind kind)
{
	for (const struct source *const *each = all_sources; *each; each++)
		if ((*each)->on[kind])
			return (*each)->on[kind];
	return NULL;
}

int64_t sources_step(struct context *context, GHashTable *processes)
{
	int64_t next_ns = INT64_MAX;
	for (const struct source *const *each = all_sources; *each; each++) {
		int64_t due_ns = (*each)->step ? (*each)->step(context, processes) : INT64_MAX;
		next_ns = MIN(next_ns, due_ns);
	}
	return next_ns;
}
