#include "cli/commands/diff.h"

#include "cli/commands/destinations.h"
#include "gate/formats.h"

struct report {
	const struct verdict *verdict;
	verdict_writer *write_stdout;
};

static void write_report(const void *subject, const char *path, const struct report_style *style,
			 FILE *out)
{
	const struct report *report = subject;
	verdict_writer *write = strcmp(path, "-") ? verdict_writer_for(path) : report->write_stdout;
	/* With nothing compared, the errors on stderr are all that there is to read. */
	if (out != stdout || write != verdict_write_text || report->verdict->subjects->len)
		write(report->verdict, style, out);
}

int command_diff(const struct options *options)
{
	const struct gate_options *gate = &options->gate;
	g_autoptr(GError) error = NULL;
	SCOPED_SINKS *sinks = destinations_open(options, &error);
	if (!sinks) {
		say("%s", error->message);
		return RESULT_CANNOT_COMPARE;
	}
	char **names = (char **)options->operands->pdata;
	struct paths paths[SIDES] = {
		[BASE] = { names, gate->base_count },
		[NEW] = { names + gate->base_count, options->operands->len - gate->base_count },
	};
	struct verdict *verdict = verdict_create(gate->policy, paths);
	for (guint i = 0; i < verdict->errors->len; i++)
		say("%s", (char *)verdict->errors->pdata[i]);
	/* Even after an error: an earlier run's report must not be left to stand for this one. */
	struct report report = { verdict, verdict_writer_named(gate->format) };
	bool written =
		sinks_send(sinks, &(struct document){ .print = write_report, .subject = &report },
			   WHOLE_RUN, DERIVED);
	int status = written ? verdict_exit_status(verdict) : RESULT_CANNOT_COMPARE;
	verdict_destroy(verdict);
	return status;
}
