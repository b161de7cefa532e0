#include "cli/saver.h"

#include <errno.h>

#include "cli/browser.h"
#include "cli/control_socket.h"
#include "cli/interval_names.h"
#include "profile/merge.h"

#define MAX_WAITING_JOBS 4

struct saver {
	const struct options *options;
	const struct outputs *outputs;
	struct capture *capture;
	int64_t interval_ns, interval_end_ns;
	GArray *patterns;          /* struct interval_name */
	GPtrArray *interval_paths; /* what they give for the current interval */
	GPtrArray *whole_paths;    /* the other outputs, which hold the whole run */
	GThreadPool *writer;

	/* The writer's own. */
	struct profile *earlier; /* the sum of past intervals, if there are both kinds of output */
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
	GPtrArray *interval_paths;
	const struct format
		*format; /* if set, the client gets the report, and no file is written */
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

static bool write_to(const struct saver *saver, const GPtrArray *paths,
		     const struct profile *profile, bool fresh)
{
	struct outputs outputs = *saver->outputs;
	outputs.paths = paths;
	return profile && outputs_write(&outputs, profile, fresh);
}

/* Until the end, standard output is left to the program, unless there is nowhere else to write. */
static bool write_whole(const struct saver *saver, const struct profile *profile,
			enum occasion occasion)
{
	g_autoptr(GPtrArray) paths = g_ptr_array_copy(saver->whole_paths, NULL, NULL);
	guint index = 0;
	if (occasion != END_OF_CAPTURE && paths->len + saver->patterns->len > 1 &&
	    g_ptr_array_find_with_equal_func(paths, "-", g_str_equal, &index))
		g_ptr_array_remove_index(paths, index);
	return write_to(saver, paths, profile, occasion == END_OF_CAPTURE);
}

static bool write_files(struct saver *saver, const struct job *job)
{
	if (!saver->patterns->len)
		return write_whole(saver, job->profile, job->occasion);
	for (guint i = 0; i < job->interval_paths->len; i++)
		outputs_make_room(saver->outputs, job->interval_paths->pdata[i]);
	bool written =
		write_to(saver, job->interval_paths, job->profile, job->occasion != IN_PASSING);
	saver->lost_interval |= !written && job->occasion != IN_PASSING;
	if (!saver->whole_paths->len)
		return written;

	struct profile *sum = sum_of(saver->earlier, job->profile);
	written &= write_whole(saver, sum, job->occasion);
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
		SCOPED_FD int fd = outputs_render(saver->outputs, job->profile, job->format);
		control_reply(job->client_fd, fd < 0 ? g_strerror(errno) : NULL, fd);
	} else {
		bool written = write_files(saver, job);
		if (job->client_fd >= 0)
			control_reply(job->client_fd,
				      written ? NULL
					      : "the profiler could not write its files; its own "
						"output says why",
				      -1);
	}
	profile_destroy(job->profile);
	g_ptr_array_unref(job->interval_paths);
	g_free(job);
}

static void enqueue(struct saver *saver, struct job job)
{
	job.interval_paths = g_ptr_array_ref(saver->interval_paths);
	g_thread_pool_push(saver->writer, g_memdup2(&job, sizeof(job)), NULL);
}

static bool name_next_interval(struct saver *saver, GError **error)
{
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
	for (guint i = 0; i < saver->patterns->len; i++) {
		struct interval_name *name =
			&g_array_index(saver->patterns, struct interval_name, i);
		char *path = interval_name_next(name, (time_t)(g_get_real_time() / G_USEC_PER_SEC));
		if (!path)
			return fail(error,
				    "the pattern %s gives no name with a known ending; write %%%% "
				    "for a percent sign",
				    name->pattern);
		g_ptr_array_add(paths, path);
	}
	g_clear_pointer(&saver->interval_paths, g_ptr_array_unref);
	saver->interval_paths = g_steal_pointer(&paths);
	return true;
}

static bool check_first_interval(struct saver *saver, GError **error)
{
	if (!name_next_interval(saver, error))
		return false;
	struct outputs first = { .paths = saver->interval_paths, .user = saver->outputs->user };
	for (guint i = 0; i < first.paths->len; i++)
		outputs_make_room(&first, first.paths->pdata[i]);
	return outputs_check(&first, error);
}

static void interval_name_clear(void *name)
{
	g_free(((struct interval_name *)name)->latest);
}

struct saver *saver_create(const struct options *options, const struct outputs *outputs,
			   struct capture *capture, GError **error)
{
	struct saver *saver = g_new0(struct saver, 1);
	saver->options = options;
	saver->outputs = outputs;
	saver->capture = capture;
	saver->interval_ns = saver->interval_end_ns =
		(int64_t)(options->record.interval_sec * NS_PER_SEC);
	saver->patterns = g_array_new(FALSE, FALSE, sizeof(struct interval_name));
	g_array_set_clear_func(saver->patterns, interval_name_clear);
	saver->whole_paths = g_ptr_array_new();
	saver->writer = g_thread_pool_new(run_job, saver, 1, FALSE, NULL);
	for (guint i = 0; i < outputs->paths->len; i++) {
		struct interval_name name = { .pattern = outputs->paths->pdata[i] };
		if (outputs_is_pattern(outputs, name.pattern))
			g_array_append_val(saver->patterns, name);
		else
			g_ptr_array_add(saver->whole_paths, outputs->paths->pdata[i]);
	}
	if (!check_first_interval(saver, error))
		g_clear_pointer(&saver, saver_destroy);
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
	g_array_unref(saver->patterns);
	g_clear_pointer(&saver->interval_paths, g_ptr_array_unref);
	g_ptr_array_unref(saver->whole_paths);
	g_free(saver);
}

int64_t saver_step(struct saver *saver, int64_t elapsed_ns)
{
	if (!saver->interval_ns)
		return INT64_MAX;
	if (elapsed_ns >= saver->interval_end_ns) {
		saver->interval_end_ns = (elapsed_ns / saver->interval_ns + 1) * saver->interval_ns;
		/* If the writing cannot keep up, the interval goes on for one more. */
		if (!g_thread_pool_unprocessed(saver->writer)) {
			struct profile *profile = saver->patterns->len
							  ? capture_rotate(saver->capture, NULL)
							  : capture_snapshot(saver->capture, NULL);
			enqueue(saver, (struct job){ .profile = profile,
						     .occasion = END_OF_INTERVAL,
						     .client_fd = -1 });
			name_next_interval(saver, NULL);
		}
	}
	return now_ns() + saver->interval_end_ns - elapsed_ns;
}

struct profile *saver_snapshot(struct saver *saver, GError **error)
{
	if (g_thread_pool_unprocessed(saver->writer) < MAX_WAITING_JOBS)
		return capture_snapshot(saver->capture, error);
	fail(error, "the profiler is still writing earlier reports; try again in a moment");
	return NULL;
}

bool saver_save(struct saver *saver, int client_fd, GError **error)
{
	struct profile *profile = saver_snapshot(saver, error);
	if (profile)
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
	bool written = write_files(saver, &(struct job){ .profile = profile,
							 .occasion = END_OF_CAPTURE,
							 .interval_paths = saver->interval_paths });
	profile_destroy(profile);
	if (written && saver->options->report.open) {
		g_autoptr(GPtrArray) paths = g_ptr_array_copy(saver->whole_paths, NULL, NULL);
		g_ptr_array_extend(paths, saver->interval_paths, NULL, NULL);
		browser_show(&(struct outputs){ .paths = paths, .user = saver->outputs->user });
	}
	return written && !saver->lost_interval;
}
