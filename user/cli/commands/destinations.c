#include "cli/commands/destinations.h"

struct sinks *destinations_open(const struct options *options, GError **error)
{
	return sinks_open(
		options->outputs,
		(struct sink_options){ .back_ends = options->back_ends,
				       .style = options->report.style,
				       .as_root = options->as_root,
				       .beside_program = FOR_RECORDING >> options->action & 1,
				       .intervals = options->record.interval_sec > 0 },
		error);
}
