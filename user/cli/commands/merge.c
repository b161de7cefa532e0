#include "cli/commands/merge.h"

#include <stdlib.h>

#include "cli/commands/destinations.h"
#include "profile/merge/merge.h"

int command_merge(const struct options *options)
{
	g_autoptr(GError) error = NULL;
	SCOPED_SINKS *sinks = destinations_open(options, &error);
	struct profile *sum = NULL;
	if (sinks)
		sum = merge_paths(MERGE_PARTS, (char **)options->operands->pdata,
				  options->operands->len, &error);
	if (!sum)
		say("%s", error->message);
	bool written =
		sum && sinks_send(sinks, &(struct document){ .profile = sum }, WHOLE_RUN, DERIVED);
	profile_destroy(sum);
	return written ? EXIT_SUCCESS : EXIT_FAILURE;
}
