#include "record/sinks/back_end_sinks.h"

#include "profile/gzip.h"
#include "record/push/http.h"
#include "record/push/otlp.h"
#include "record/push/pyroscope.h"
#include "record/push/variables.h"
#include "record/signals.h"

#define MAX_WAIT_AT_END_NS (5 * NS_PER_SEC)
#define LOOK_UP_NS (100 * NS_PER_MS)

/*
 * Pyroscope takes nothing that began over an hour ago. It answers only once it has stored a
 * profile, in half a second, so an agent must have many under way.
 */
static const struct outbox_limits limits = { .bytes = 32 << 20,
					     .age_ns = 3300 * NS_PER_SEC,
					     .first_pause_ns = NS_PER_SEC,
					     .longest_pause_ns = 30 * NS_PER_SEC,
					     .at_once = 16 };

struct back_end {
	const struct protocol *protocol;
	GArray *labels; /* that the user gave */
	bool gzip;
	struct outbox *outbox;
};

static GArray *read_labels(const struct protocol *protocol, const struct back_end_options *options,
			   GHashTable *variables, GError **error)
{
	g_autoptr(GArray) labels = labels_create();
	/* Many programs have OpenTelemetry's variables, wherever their profiles go. */
	if (!otlp_protocol.read_labels(variables, labels, error) ||
	    !protocol->read_labels(variables, labels, error))
		return NULL;
	for (guint i = 0; options->labels && i < options->labels->len; i++) {
		const struct label *label = &g_array_index(options->labels, struct label, i);
		if (!labels_set_given(labels, label->key, label->value, "--label", error))
			return NULL;
	}
	return g_steal_pointer(&labels);
}

static void *open_back_end(const struct protocol *protocol, const char *url,
			   const struct back_end_options *options, GError **error)
{
	g_autoptr(GHashTable) variables = variables_read(options->credentials, error);
	g_autoptr(GArray) labels =
		variables ? read_labels(protocol, options, variables, error) : NULL;
	struct endpoint *endpoint = labels ? protocol->locate(url, variables, error) : NULL;
	if (!endpoint || !endpoint_check(endpoint, error)) {
		endpoint_destroy(endpoint);
		return NULL;
	}
	struct back_end *back_end = g_new(struct back_end, 1);
	*back_end = (struct back_end){
		.protocol = protocol,
		.labels = g_steal_pointer(&labels),
		.gzip = endpoint->gzip,
		.outbox = outbox_create(endpoint->origin, http_courier(endpoint, protocol), limits),
	};
	return back_end;
}

static void *open_pyroscope(const char *url, const struct sink_options *options, GError **error)
{
	return open_back_end(&pyroscope_protocol, url, &options->back_ends, error);
}

static void *open_otlp(const char *url, const struct sink_options *options, GError **error)
{
	return open_back_end(&otlp_protocol, url, &options->back_ends, error);
}

static GArray *labels_for(const struct back_end *back_end, const struct document *document)
{
	GArray *labels = labels_create();
	for (guint i = 0; i < back_end->labels->len; i++) {
		const struct label *label = &g_array_index(back_end->labels, struct label, i);
		labels_set(labels, label->key, label->value);
	}
	for (size_t i = 0; i < document->label_count; i++) {
		const struct label *label = &document->labels[i];
		/* These tell services apart, so the user's make room for them. */
		while (label->value && label->value[0] &&
		       !labels_set(labels, label->key, label->value))
			g_array_remove_index(labels, 0);
	}
	labels_complete(labels, document->profile);
	return labels;
}

static bool send_to_back_end(void *sink, const struct document *document, GError **error)
{
	struct back_end *back_end = sink;
	g_autoptr(GArray) labels = labels_for(back_end, document);
	g_autoptr(GPtrArray) bodies = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
	back_end->protocol->encode(document->profile, labels, bodies);
	for (guint i = 0; i < bodies->len; i++) {
		gsize size = 0;
		const void *bytes = g_bytes_get_data(bodies->pdata[i], &size);
		g_autoptr(GBytes) body =
			back_end->gzip ? gzip_bytes(bytes, size) : g_bytes_ref(bodies->pdata[i]);
		outbox_add(back_end->outbox, body);
	}
	return true;
}

static void count_requests(void *sink, struct delivery_counts *counts)
{
	outbox_count(((struct back_end *)sink)->outbox, counts);
}

static void hurry(void *sink)
{
	outbox_hurry(((struct back_end *)sink)->outbox);
}

static bool finish(void *sink, int64_t since_ns)
{
	struct outbox *outbox = ((struct back_end *)sink)->outbox;
	while (now_ns() < since_ns + MAX_WAIT_AT_END_NS && !signals_give_up(since_ns) &&
	       !outbox_await(outbox, now_ns() + LOOK_UP_NS))
		;
	outbox_close(outbox);
	struct delivery_counts counts = { 0 };
	outbox_count(outbox, &counts);
	return counts.sent || !(counts.dropped + counts.queued);
}

static void close_back_end(void *sink)
{
	struct back_end *back_end = sink;
	outbox_destroy(back_end->outbox);
	g_array_unref(back_end->labels);
	g_free(back_end);
}

#define BACK_END_SINK(opener)                                                                      \
	{                                                                                          \
		.takes_intervals = true, .adds_up = true, .open = (opener),                        \
		.send = send_to_back_end, .count = count_requests, .hurry = hurry,                 \
		.finish = finish, .close = close_back_end,                                         \
	}

const struct sink_kind pyroscope_sink = BACK_END_SINK(open_pyroscope);
const struct sink_kind otlp_sink = BACK_END_SINK(open_otlp);
