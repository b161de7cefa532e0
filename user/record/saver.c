#include "record/saver.h"

#include <errno.h>

#include "profile/merge/merge.h"
#include "record/control_socket.h"

#define MAX_WAITING_JOBS 4

struct saver {
	struct sinks *sinks;
	struct capture *capture;
	const struct heap_watch *heap_watch;
	int64_t interval_ns, interval_end_ns;
	unsigned interval; /* the current one */
	time_t interval_start;
	GThreadPool *writer;

	/* The writer's own. */
	struct profile *earlier; /* the sum of past intervals, if there are sinks of both extents */
	bool lost_interval;
};

enum occasion {
	IN_PASSING,
	END_OF_INTERVAL,
	END_OF_CAPTURE,
};

struct job {
	struct profile *profile;
	enum occasion occasion;
	unsigned interval;
	time_t interval_start;
	const struct format *format; /* if set, the client gets the report, and no sink does */
	int client_fd;
};

static struct profile *sum_of(const struct profile *earlier, const struct profile *latest)
{
	struct merger *merger = merger_create(MERGE_INTERVALS);
	g_autoptr(GError) error = NULL;
	bool merged = (!earlier || merger_add(merger, earlier, 0, &error)) &&
		      merger_add(merger, latest, 0, &error);
	struct profile *sum = merged ? merger_finish(merger) : NULL;
	if (!merged)
		say("cannot sum the intervals: %s", error->message);
	merger_destroy(merger);
	return sum;
}

static bool send_profile(const struct saver *saver, const struct job *job,
			 const struct profile *profile, enum extent extent)
{
	bool is_final = job->occasion == END_OF_CAPTURE ||
			(job->occasion == END_OF_INTERVAL && extent == ONE_INTERVAL);
	struct document document = { .profile = profile,
				     .interval = job->interval,
				     .interval_start = job->interval_start };
	return profile &&
	       sinks_send(saver->sinks, &document, extent, is_final ? ONLY_COPY : PROVISIONAL);
}

static bool send_to_sinks(struct saver *saver, const struct job *job)
{
	if (!sinks_take(saver->sinks, ONE_INTERVAL))
		return send_profile(saver, job, job->profile, WHOLE_RUN);
	bool written = send_profile(saver, job, job->profile, ONE_INTERVAL);
	saver->lost_interval |= job->profile && !written && job->occasion != IN_PASSING;
	if (!sinks_take(saver->sinks, WHOLE_RUN))
		return written;

	struct profile *sum = sum_of(saver->earlier, job->profile);
	written &= send_profile(saver, job, sum, WHOLE_RUN);
	if (sum && job->occasion == END_OF_INTERVAL) {
		profile_destroy(saver->earlier);
		saver->earlier = g_steal_pointer(&sum);
	}
	profile_destroy(sum);
	return written;
}

static void run_job(void *data, void *context)
{
	struct saver *saver = context;
	struct job *job = data;
	if (job->format) {
		SCOPED_FD int fd = sinks_render(saver->sinks, job->profile, job->format);
		control_reply(job->client_fd, fd < 0 ? g_strerror(errno) : NULL, fd);
	} else {
		bool written = send_to_sinks(saver, job);
		if (job->client_fd >= 0)
			control_reply(job->client_fd,
				      written ? NULL
					      : "the profiler could not write its files; its own "
						"output says why",
				      -1);
	}
	profile_destroy(job->profile);
	g_free(job);
}

static void enqueue(struct saver *saver, struct job job)
{
	heap_watch_describe(saver->heap_watch, job.profile);
	job.interval = saver->interval;
	job.interval_start = saver->interval_start;
	g_thread_pool_push(saver->writer, g_memdup2(&job, sizeof(job)), NULL);
}

struct saver *saver_create(struct sinks *sinks, struct capture *capture,
			   const struct heap_watch *heap_watch, int64_t interval_ns)
{
	struct saver *saver = g_new(struct saver, 1);
	*saver = (struct saver){ .sinks = sinks,
				 .capture = capture,
				 .heap_watch = heap_watch,
				 .interval_ns = interval_ns,
				 .interval_end_ns = interval_ns,
				 .interval_start = (time_t)(g_get_real_time() / G_USEC_PER_SEC),
				 .writer = g_thread_pool_new(run_job, saver, 1, FALSE, NULL) };
	return saver;
}

static void stop_writer(struct saver *saver)
{
	if (saver->writer)
		g_thread_pool_free(g_steal_pointer(&saver->writer), FALSE, TRUE);
}

void saver_destroy(struct saver *saver)
{
	if (!saver)
		return;
	stop_writer(saver);
	profile_destroy(saver->earlier);
	g_free(saver);
}

static void end_interval(struct saver *saver, struct profile *profile, int client_fd)
{
	enqueue(saver, (struct job){ .profile = profile,
				     .occasion = END_OF_INTERVAL,
				     .client_fd = client_fd });
	saver->interval++;
	saver->interval_start = (time_t)(g_get_real_time() / G_USEC_PER_SEC);
}

int64_t saver_step(struct saver *saver, int64_t elapsed_ns)
{
	if (!saver->interval_ns)
		return INT64_MAX;
	if (elapsed_ns >= saver->interval_end_ns) {
		saver->interval_end_ns = (elapsed_ns / saver->interval_ns + 1) * saver->interval_ns;
		/* If the writing cannot keep up, the interval goes on for one more. */
		if (!g_thread_pool_unprocessed(saver->writer))
			end_interval(saver,
				     sinks_take(saver->sinks, ONE_INTERVAL)
					     ? capture_rotate(saver->capture, NULL)
					     : capture_snapshot(saver->capture, NULL),
				     -1);
	}
	return now_ns() + saver->interval_end_ns - elapsed_ns;
}

static bool has_room(const struct saver *saver, GError **error)
{
	return g_thread_pool_unprocessed(saver->writer) < MAX_WAITING_JOBS ||
	       fail(error, "the profiler is still writing earlier reports; try again in a moment");
}

struct profile *saver_snapshot(struct saver *saver, GError **error)
{
	return has_room(saver, error) ? capture_snapshot(saver->capture, error) : NULL;
}

bool saver_save(struct saver *saver, int client_fd, GError **error)
{
	if (!has_room(saver, error))
		return false;
	bool ends_interval = sinks_add_up(saver->sinks);
	struct profile *profile = ends_interval ? capture_rotate(saver->capture, error)
						: capture_snapshot(saver->capture, error);
	if (profile && ends_interval)
		end_interval(saver, profile, client_fd);
	else if (profile)
		enqueue(saver, (struct job){ .profile = profile, .client_fd = client_fd });
	return profile != NULL;
}

void saver_render(struct saver *saver, struct profile *profile, const struct format *format,
		  int client_fd)
{
	enqueue(saver,
		(struct job){ .profile = profile, .format = format, .client_fd = client_fd });
}

bool saver_finish(struct saver *saver, struct profile *profile)
{
	stop_writer(saver);
	bool written =
		send_to_sinks(saver, &(struct job){ .profile = profile,
						    .occasion = END_OF_CAPTURE,
						    .interval = saver->interval,
						    .interval_start = saver->interval_start });
	profile_destroy(profile);
	return sinks_finish(saver->sinks) && written && !saver->lost_interval;
}
