#include "cli/commands.h"
#include "cli/outputs.h"
#include "profile/json.h"

int command_view(const struct options *options)
{
	g_autoptr(GError) error = NULL;
	struct outputs outputs;
	struct profile *profile = NULL;
	if (outputs_prepare(&outputs, options, &error))
		profile = profile_load(options->operands->len ? options->operands->pdata[0]
							      : DEFAULT_PROFILE,
				       &error);
	if (!profile)
		say("%s", error->message);
	bool written = profile && outputs_write(&outputs, profile, false);
	profile_destroy(profile);
	outputs_clear(&outputs);
	return written ? EXIT_SUCCESS : EXIT_FAILURE;
}
