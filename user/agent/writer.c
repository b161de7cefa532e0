#include "agent/writer.h"

#include <malloc.h>
#include <stdatomic.h>

struct writer {
	struct sinks *sinks;
	GThreadPool *thread;
	unsigned interval; /* the current one */
	time_t interval_start;
	_Atomic uint64_t profiles, failed, samples;
	_Atomic int64_t busy_since_ns;
};

struct batch {
	GPtrArray *profiles;
	unsigned interval;
	time_t interval_start;
};

static void send_profile(struct writer *writer, const struct batch *batch,
			 const struct profile *profile)
{
	g_autoptr(GPtrArray) pairs =
		strings_extend(g_ptr_array_new_with_free_func(g_free), profile->labels);
	g_autofree struct label *labels = g_new(struct label, pairs->len);
	for (guint i = 0; i < pairs->len; i++) {
		char *rest = pairs->pdata[i];
		labels[i].key = strsep(&rest, "=");
		labels[i].value = rest;
	}
	struct document document = { .profile = profile,
				     .interval = batch->interval,
				     .interval_start = batch->interval_start,
				     .labels = labels,
				     .label_count = pairs->len };
	/* As the only copy it would be announced, and on failure fill the temporary directory. */
	writer->failed += !sinks_send(writer->sinks, &document, ONE_INTERVAL, DERIVED);
	writer->samples += profile->trust.samples;
	writer->profiles++;
}

static void send_batch(void *data, void *context)
{
	struct writer *writer = context;
	g_autofree struct batch *batch = data;
	for (guint i = 0; i < batch->profiles->len; i++)
		send_profile(writer, batch, batch->profiles->pdata[i]);
	g_ptr_array_unref(batch->profiles);
	/* Otherwise we would stay as large as in our busiest interval. */
	malloc_trim(0);
	writer->busy_since_ns = 0;
}

static time_t epoch_sec(void)
{
	return (time_t)(g_get_real_time() / G_USEC_PER_SEC);
}

struct writer *writer_create(struct sinks *sinks)
{
	struct writer *writer = g_new0(struct writer, 1);
	writer->sinks = sinks;
	writer->interval_start = epoch_sec();
	writer->thread = g_thread_pool_new(send_batch, writer, 1, TRUE, NULL);
	return writer;
}

void writer_finish(struct writer *writer)
{
	if (writer->thread)
		g_thread_pool_free(g_steal_pointer(&writer->thread), FALSE, TRUE);
}

void writer_destroy(struct writer *writer)
{
	if (writer)
		writer_finish(writer);
	g_free(writer);
}

void writer_submit(struct writer *writer, GPtrArray *profiles)
{
	struct batch batch = { profiles, writer->interval++, writer->interval_start };
	writer->interval_start = epoch_sec();
	writer->busy_since_ns = now_ns();
	g_thread_pool_push(writer->thread, g_memdup2(&batch, sizeof(batch)), NULL);
}

struct writer_counts writer_count(const struct writer *writer)
{
	return (struct writer_counts){ writer->profiles, writer->failed, writer->samples,
				       writer->busy_since_ns };
}
