#include "record/sinks/sinks.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "record/sinks/back_end_sinks.h"
#include "record/sinks/file_sinks.h"
#include "record/sinks/stdout_sink.h"

#define CANNOT_BORROW "cannot act as the user who ran sudo; pass --as-root to stay root"

/* The first that claims a target gets it. The last gets the rest. */
static const struct sink_kind *const kinds[] = {
	&stdout_sink,
	&file_series_sink,
	&file_sink,
};

struct sink {
	const struct sink_kind *kind;
	void *state;
};

struct sinks {
	struct sink_options options;
	struct identity *user;
	GArray *all; /* struct sink, with streams last: their reader may keep us waiting */
	bool is_finished;
};

static void sink_clear(void *sink)
{
	((struct sink *)sink)->kind->close(((struct sink *)sink)->state);
}

static int compare_streams_last(const void *a, const void *b)
{
	return COMPARE(((const struct sink *)a)->kind->is_stream,
		       ((const struct sink *)b)->kind->is_stream);
}

static bool add_sink(struct sinks *sinks, const char *target, GError **error)
{
	size_t i = 0;
	while (i + 1 < G_N_ELEMENTS(kinds) && !kinds[i]->claims(target, &sinks->options))
		i++;
	g_autoptr(GError) cause = NULL;
	struct sink sink = { kinds[i], kinds[i]->open(target, &sinks->options, &cause) };
	if (!sink.state)
		return fail(error, "%s%s; choose another with -o", cause->message,
			    sinks->user ? " (as the user who ran sudo)" : "");
	g_array_append_val(sinks->all, sink);
	return true;
}

static bool add_back_end(struct sinks *sinks, const struct sink_kind *kind, const char *url,
			 GError **error)
{
	if (!url)
		return true;
	struct sink sink = { kind, kind->open(url, &sinks->options, error) };
	if (sink.state)
		g_array_append_val(sinks->all, sink);
	return sink.state != NULL;
}

struct sinks *sinks_open(const GPtrArray *targets, struct sink_options options, GError **error)
{
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	struct sinks *sinks = g_new0(struct sinks, 1);
	sinks->options = options;
	sinks->all = g_array_new(FALSE, FALSE, sizeof(struct sink));
	g_array_set_clear_func(sinks->all, sink_clear);

	struct own_rights rights = { 0 };
	bool opened = (options.as_root || identity_of_sudo_user(&sinks->user, error)) &&
		      (identity_borrow(sinks->user, &rights) || fail(error, CANNOT_BORROW));
	for (guint i = 0; i < targets->len && opened; i++)
		opened = add_sink(sinks, targets->pdata[i], error);
	opened = opened &&
		 add_back_end(sinks, &pyroscope_sink, options.back_ends.pyroscope, error) &&
		 add_back_end(sinks, &otlp_sink, options.back_ends.otlp, error);
	identity_give_back(&rights);
	g_array_sort(sinks->all, compare_streams_last);
	if (!opened)
		sinks_close(&sinks);
	return sinks;
}

bool sinks_finish(struct sinks *sinks)
{
	if (sinks->is_finished)
		return true;
	sinks->is_finished = true;
	int64_t since_ns = now_ns();
	for (guint i = 0; i < sinks->all->len; i++) {
		const struct sink *sink = &g_array_index(sinks->all, struct sink, i);
		if (sink->kind->hurry)
			sink->kind->hurry(sink->state);
	}
	bool arrived = true;
	for (guint i = 0; i < sinks->all->len; i++) {
		const struct sink *sink = &g_array_index(sinks->all, struct sink, i);
		if (sink->kind->finish)
			arrived &= sink->kind->finish(sink->state, since_ns);
	}
	return arrived;
}

void sinks_close(struct sinks **sinks)
{
	if (!*sinks)
		return;
	sinks_finish(*sinks);
	g_array_unref((*sinks)->all);
	identity_destroy((*sinks)->user);
	g_clear_pointer(sinks, g_free);
}

const struct identity *sinks_user(const struct sinks *sinks)
{
	return sinks->user;
}

const char *sinks_page(const struct sinks *sinks)
{
	for (guint i = 0; i < sinks->all->len; i++) {
		const struct sink *sink = &g_array_index(sinks->all, struct sink, i);
		const char *place = sink->kind->place ? sink->kind->place(sink->state) : NULL;
		if (place && format_for(place) == format_for(".html"))
			return place;
	}
	return NULL;
}

struct delivery_counts sinks_count(const struct sinks *sinks)
{
	struct delivery_counts counts = { 0 };
	for (guint i = 0; i < sinks->all->len; i++) {
		const struct sink *sink = &g_array_index(sinks->all, struct sink, i);
		if (sink->kind->count)
			sink->kind->count(sink->state, &counts);
	}
	return counts;
}

static bool takes(const struct sink *sink, enum extent extent)
{
	return sink->kind->takes_intervals == (extent == ONE_INTERVAL);
}

bool sinks_take(const struct sinks *sinks, enum extent extent)
{
	for (guint i = 0; i < sinks->all->len; i++)
		if (takes(&g_array_index(sinks->all, struct sink, i), extent))
			return true;
	return false;
}

bool sinks_add_up(const struct sinks *sinks)
{
	for (guint i = 0; i < sinks->all->len; i++)
		if (g_array_index(sinks->all, struct sink, i).kind->adds_up)
			return true;
	return false;
}

bool sinks_are_one_stream(const struct sinks *sinks)
{
	return sinks->all->len == 1 && g_array_index(sinks->all, struct sink, 0).kind->is_stream;
}

/* Takes over the descriptor. Returns false with errno set. */
static bool print_to_descriptor(const struct sinks *sinks, const struct document *document,
				const char *name, int fd)
{
	FILE *out = fd < 0 ? NULL : fdopen(fd, "w");
	if (!out)
		return false;
	document_print(document, name, sinks->options.style, out);
	bool failed = ferror(out);
	return fclose(out) == 0 && !failed;
}

static void rescue(const struct sinks *sinks, const struct document *document)
{
	g_autofree char *path = NULL;
	int fd = g_file_open_tmp("scalene-profile-XXXXXX.json", &path, NULL);
	if (print_to_descriptor(sinks, document, path, fd))
		say("the profile was saved to %s instead", path);
	else if (path)
		unlink(path);
}

static void announce(const char *places, const struct profile *profile)
{
	if (profile->is_heap_only) {
		say("wrote %s", places);
		return;
	}
	uint64_t lost = 0;
	for (guint i = 0; i < profile->trust.losses->len; i++)
		lost += g_array_index(profile->trust.losses, struct loss, i).count;
	say("wrote %s (%" PRIu64 " samples, %" PRIu64 " events lost)", places,
	    profile->trust.samples, lost);
}

bool sinks_send(struct sinks *sinks, const struct document *document, enum extent extent,
		enum finality finality)
{
	struct own_rights rights;
	if (!identity_borrow(sinks->user, &rights)) {
		say(CANNOT_BORROW);
		return false;
	}
	bool complete = true;
	g_autoptr(GString) places = g_string_new(NULL);
	for (guint i = 0; i < sinks->all->len; i++) {
		const struct sink *sink = &g_array_index(sinks->all, struct sink, i);
		if (!takes(sink, extent) || (finality == PROVISIONAL && sink->kind->is_stream &&
					     !sinks_are_one_stream(sinks)))
			continue;
		g_autoptr(GError) error = NULL;
		if (!sink->kind->send(sink->state, document, &error)) {
			say("%s", error->message);
			complete = false;
		} else if (sink->kind->place) {
			g_string_append_printf(places, "%s%s", places->len ? ", " : "",
					       sink->kind->place(sink->state));
		}
	}
	if (finality == ONLY_COPY && !complete)
		rescue(sinks, document);
	identity_give_back(&rights);
	if (finality == ONLY_COPY && places->len)
		announce(places->str, document->profile);
	return complete;
}

int sinks_render(const struct sinks *sinks, const struct profile *profile,
		 const struct format *format)
{
	int fd = memfd_create("scalene-bpf-report", MFD_CLOEXEC);
	if (fd >= 0 && (!print_to_descriptor(sinks, &(struct document){ .profile = profile },
					     format->ending, fcntl(fd, F_DUPFD_CLOEXEC, 0)) ||
			lseek(fd, 0, SEEK_SET) != 0))
		close_fd(&fd);
	return fd;
}
