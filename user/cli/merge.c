#include "profile/merge.h"

#include "cli/commands.h"
#include "cli/outputs.h"

int command_merge(const struct options *options)
{
	g_autoptr(GError) error = NULL;
	struct outputs outputs;
	struct profile *sum = NULL;
	if (outputs_prepare(&outputs, options, &error))
		sum = merge_paths(MERGE_PARTS, (char **)options->operands->pdata,
				  options->operands->len, &error);
	if (!sum)
		say("%s", error->message);
	bool written = sum && outputs_write(&outputs, sum, false);
	profile_destroy(sum);
	outputs_clear(&outputs);
	return written ? EXIT_SUCCESS : EXIT_FAILURE;
}
