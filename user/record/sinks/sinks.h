/* The destinations that the user named, each served by the kind of sink that claims it. */
#ifndef SCALENE_RECORD_SINKS_SINKS_H
#define SCALENE_RECORD_SINKS_SINKS_H

#include "record/sinks/sink.h"
#include "target/identity.h"

struct sinks;

/* `targets` must outlast it. Fails if any cannot be written, so that no capture is made in vain. */
struct sinks *sinks_open(const GPtrArray *targets, struct sink_options options, GError **error);
/* Gives back ends a few seconds to take what is queued. False if one never took anything. */
bool sinks_finish(struct sinks *sinks);
/* Finishes them, if that is still to do. */
void sinks_close(struct sinks **sinks);
#define SCOPED_SINKS __attribute__((cleanup(sinks_close))) struct sinks

/* Who ran sudo, and so owns the files; or NULL. */
const struct identity *sinks_user(const struct sinks *sinks);
/* The first HTML file among those written, or NULL. */
const char *sinks_page(const struct sinks *sinks);

/* The sum over all back ends. Any thread may ask, and none waits for a back end. */
struct delivery_counts sinks_count(const struct sinks *sinks);

enum extent {
	WHOLE_RUN,
	ONE_INTERVAL,
};

bool sinks_take(const struct sinks *sinks, enum extent extent);
/* If so, send no interval before its end: it would be counted twice. */
bool sinks_add_up(const struct sinks *sinks);
bool sinks_are_one_stream(const struct sinks *sinks);

enum finality {
	/* More will follow. A stream is left to the program, unless it is the only sink. */
	PROVISIONAL,
	/* It was read from files, which are still there. */
	DERIVED,
	/* It exists nowhere else: if a sink fails, it goes to the temporary directory. */
	ONLY_COPY,
};

/* Sends it to the sinks that take that extent. Says what failed, and returns whether none did. */
bool sinks_send(struct sinks *sinks, const struct document *document, enum extent extent,
		enum finality finality);

/* Writes to a file that has no name. Returns its descriptor, at the start; or -1 and errno. */
int sinks_render(const struct sinks *sinks, const struct profile *profile,
		 const struct format *format);

#endif
