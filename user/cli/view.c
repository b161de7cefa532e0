#include "cli/browser.h"
#include "cli/commands.h"
#include "profile/json.h"
#include "report/stack_formats.h"

int command_view(const struct options *options)
{
	g_autoptr(GError) error = NULL;
	struct place callers = options->report.style.callers;
	struct outputs outputs;
	struct profile *profile = NULL;
	if (outputs_prepare(&outputs, options, &error))
		profile = profile_load(options->operands->len ? options->operands->pdata[0]
							      : DEFAULT_PROFILE,
				       &error);
	bool done = profile && (!callers.file || callers_check(profile, callers, &error));
	if (!done)
		say("%s", error->message);
	done = done && outputs_write(&outputs, profile, false) &&
	       (!options->report.open || browser_show(&outputs));
	profile_destroy(profile);
	outputs_clear(&outputs);
	return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
