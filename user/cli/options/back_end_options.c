#include "cli/options/back_end_options.h"

#include "cli/options/options.h"

/* As Pyroscope's own clients have it. */
#define DEFAULT_INTERVAL_SEC 15
/* Pyroscope takes nothing that began over an hour ago, and a retry needs time too. */
#define MAX_PYROSCOPE_INTERVAL_SEC 1800

/* The sinks check the URLs: a complaint from here would repeat one, with any password in it. */
const char *back_end_set_pyroscope(struct options *options, const char *value)
{
	options->back_ends.pyroscope = value;
	return NULL;
}

const char *back_end_set_otlp(struct options *options, const char *value)
{
	options->back_ends.otlp = value;
	return NULL;
}

const char *back_end_set_credentials(struct options *options, const char *value)
{
	options->back_ends.credentials = value;
	return value[0] ? NULL : "the name of a file";
}

static void add_label(struct options *options, struct label label)
{
	if (!options->back_ends.labels)
		options->back_ends.labels = g_array_new(FALSE, FALSE, sizeof(struct label));
	g_array_append_val(options->back_ends.labels, label);
}

const char *back_end_set_service(struct options *options, const char *value)
{
	add_label(options, (struct label){ SERVICE_LABEL, value });
	return value[0] ? NULL : "a name, such as checkout";
}

const char *back_end_add_label(struct options *options, const char *value)
{
	const char *sign = strchr(value, '=');
	if (!sign)
		return "a name and a value, as in env=production";
	const char *key = g_string_chunk_insert_len(options->strings, value, sign - value);
	add_label(options, (struct label){ key, sign + 1 });
	return NULL;
}

bool has_back_end(const struct options *options)
{
	return options->back_ends.pyroscope || options->back_ends.otlp;
}

bool back_end_options_settle(struct options *options, GError **error)
{
	const struct back_end_options *back_ends = &options->back_ends;
	if (!has_back_end(options))
		return (!back_ends->credentials && !back_ends->labels) ||
		       fail(error, "%s for a back end; add --pyroscope URL or --otlp URL",
			    back_ends->labels ? "--service and --label are" : "--credentials is");
	if (options->gate.repeat)
		return fail(error, "--repeat records whole runs for diff; remove --%s",
			    back_ends->otlp ? "otlp" : "pyroscope");
	if (!(options->record.interval_sec > 0))
		options->record.interval_sec = DEFAULT_INTERVAL_SEC;
	if (back_ends->pyroscope && options->record.interval_sec > MAX_PYROSCOPE_INTERVAL_SEC)
		return fail(error,
			    "Pyroscope refuses old profiles; give a --profile-interval up to 30m");
	return true;
}

void back_end_options_clear(struct options *options)
{
	g_clear_pointer(&options->back_ends.labels, g_array_unref);
}
