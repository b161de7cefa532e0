/* What a kind of destination must provide. sinks.c has the table of them. */
#ifndef SCALENE_RECORD_SINKS_SINK_H
#define SCALENE_RECORD_SINKS_SINK_H

#include <time.h>

#include "record/push/labels.h"
#include "record/push/outbox.h"
#include "report/formats.h"

/* Prints what is not a profile. `name` is a file's, or "-" for standard output. */
typedef void (*document_printer)(const void *subject, const char *name,
				 const struct report_style *style, FILE *out);

struct document {
	const struct profile *profile; /* if NULL, the next two stand for it */
	document_printer print;
	const void *subject;
	unsigned interval; /* counted from 0 */
	time_t interval_start;
	/* For back ends. They override the user's, unless their value is empty. */
	const struct label *labels;
	size_t label_count;
};

/* A failed write shows in ferror(out). */
void document_print(const struct document *document, const char *name, struct report_style style,
		    FILE *out);

/* Any of these may be NULL. */
struct back_end_options {
	const char *pyroscope, *otlp; /* URLs */
	const char *credentials;      /* a file's path */
	GArray *labels;               /* struct label */
};

struct sink_options {
	struct back_end_options back_ends;
	struct report_style style; /* a width of 0 is chosen for each destination */
	bool as_root;
	bool beside_program; /* in a capture, where a file or stdout may be the program's too */
	bool intervals;
};

/* Its functions run on one thread at a time, with the rights of the user who ran sudo. */
struct sink_kind {
	bool (*claims)(const char *target, const struct sink_options *options);
	bool takes_intervals; /* each one alone, and not the whole run so far */
	bool is_stream;       /* what is sent cannot be replaced later */
	bool adds_up;         /* all that it is sent, so it must never get an interval twice */

	/* Returns the sink's state, or NULL if nothing could be sent. The arguments outlast it. */
	void *(*open)(const char *target, const struct sink_options *options, GError **error);
	/* It must not wait on once signals_give_up() says so. */
	bool (*send)(void *sink, const struct document *document, GError **error);
	/* Optional: where the last document went, to tell the user. */
	const char *(*place)(const void *sink);
	/* Optional: adds its own to the counts. Any thread may call it at any time. */
	void (*count)(void *sink, struct delivery_counts *counts);
	/* Optional, for one that delivers in the background: no more will be sent. */
	void (*hurry)(void *sink);
	/* Then this waits, for a bounded time since then. False if nothing ever arrived. */
	bool (*finish)(void *sink, int64_t since_ns);
	void (*close)(void *sink);
};

#endif
