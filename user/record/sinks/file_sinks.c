#include "record/sinks/file_sinks.h"

#include <errno.h>

#include "record/interval_names.h"
#include "record/sinks/handoff.h"
#include "record/sinks/replace.h"

#define LARGE_JSON_MB 50

struct file {
	const struct sink_options *options;
	char *path;
	struct handoff handoff;
	bool called_large;
	struct interval_name name; /* with no pattern, unless it is a series */
	unsigned interval;         /* that `path` is for */
};

/* With no document, it only finds out whether it could. */
static bool replace_with(struct file *file, const struct document *document, GError **error)
{
	struct replacement job = { .path = file->path,
				   .only_check = !document,
				   .make_directories = file->name.pattern != NULL,
				   .keep_foreign = file->options->beside_program };
	struct replacement_outcome outcome = { 0 };
	int failure = handoff_start(&file->handoff, replace_file, &job, false);
	if (!failure)
		failure = handoff_finish(&file->handoff, document, file->path, file->options->style,
					 &outcome, sizeof(outcome));
	failure = failure ? failure : outcome.failure;

	if (outcome.backup) {
		g_autofree char *backup = backup_name(file->path, outcome.backup);
		say("%s was not a report of ours; it is now %s", file->path, backup);
	} else if (outcome.foreign && !failure) {
		say("%s is not a report of ours, and will be moved to a backup; if -o is meant for "
		    "the program, put it after ---",
		    file->path);
	}
	return !failure ||
	       fail(error, "cannot write %s: %s", file->path,
		    failure == ENOTSUP ? "it is not a regular file" : handoff_strerror(failure));
}

static void close_file(void *sink)
{
	struct file *file = sink;
	g_free(file->name.latest);
	g_free(file->path);
	g_free(file);
}

static const char *place_of_file(const void *sink)
{
	return ((const struct file *)sink)->path;
}

static void *open_file(const char *target, const struct sink_options *options, GError **error)
{
	struct file *file = g_new(struct file, 1);
	*file = (struct file){ .options = options, .path = g_strdup(target) };
	if (!replace_with(file, NULL, error))
		g_clear_pointer(&file, close_file);
	return file;
}

static bool send_to_file(void *sink, const struct document *document, GError **error)
{
	struct file *file = sink;
	if (!replace_with(file, document, error))
		return false;
	double mb = (double)file->handoff.bytes / BYTES_PER_MB;
	if (mb > LARGE_JSON_MB && document->profile && !file->called_large &&
	    format_for(file->path) == format_for(".json")) {
		say("%s has %.0f MB; -o FILE.sbpf keeps the same profile in far less", file->path,
		    mb);
		file->called_large = true;
	}
	return true;
}

const struct sink_kind file_sink = {
	.open = open_file,
	.send = send_to_file,
	.place = place_of_file,
	.close = close_file,
};

static bool claims_series(const char *target, const struct sink_options *options)
{
	return options->intervals && strchr(target, '%');
}

static bool name_interval(struct file *file, unsigned interval, time_t start, GError **error)
{
	char *path = interval_name_next(&file->name, start);
	if (!path)
		return fail(error,
			    "the pattern %s gives no name with a known ending (write %%%% for a "
			    "percent sign)",
			    file->name.pattern);
	g_free(file->path);
	file->path = path;
	file->interval = interval;
	return true;
}

static void *open_series(const char *target, const struct sink_options *options, GError **error)
{
	struct file *file = g_new(struct file, 1);
	*file = (struct file){ .options = options, .name.pattern = target };
	if (!name_interval(file, 0, (time_t)(g_get_real_time() / G_USEC_PER_SEC), error) ||
	    !replace_with(file, NULL, error))
		g_clear_pointer(&file, close_file);
	return file;
}

/* The first label's value, made harmless, and a digest of them all. */
static char *path_for_labels(const char *path, const struct document *document)
{
	g_autoptr(GChecksum) digest = g_checksum_new(G_CHECKSUM_SHA256);
	for (const struct label *label = document->labels;
	     label < document->labels + document->label_count; label++) {
		g_checksum_update(digest, (const guchar *)label->key,
				  (gssize)strlen(label->key) + 1);
		g_checksum_update(digest, (const guchar *)label->value,
				  (gssize)strlen(label->value) + 1);
	}
	g_autofree char *name = g_strdup(document->labels->value);
	g_strcanon(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "-.", '_');
	if (!g_ascii_isalnum(name[0]) && name[0])
		name[0] = '_';
	const char *base = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
	return g_strdup_printf("%.*s%s-%.12s/%s", (int)(base - path), path, name,
			       g_checksum_get_string(digest), base);
}

static bool send_to_series(void *sink, const struct document *document, GError **error)
{
	struct file *file = sink;
	if (document->interval != file->interval &&
	    !name_interval(file, document->interval, document->interval_start, error))
		return false;
	if (!document->label_count)
		return send_to_file(file, document, error);
	/* An agent has a document for each set of labels, and each set has a directory. */
	char *shared_path = file->path;
	file->path = path_for_labels(shared_path, document);
	bool sent = send_to_file(file, document, error);
	g_free(file->path);
	file->path = shared_path;
	return sent;
}

const struct sink_kind file_series_sink = {
	.claims = claims_series,
	.takes_intervals = true,
	.open = open_series,
	.send = send_to_series,
	.place = place_of_file,
	.close = close_file,
};
