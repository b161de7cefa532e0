#include "cli/commands/view.h"

#include <stdlib.h>

#include "cli/commands/destinations.h"
#include "profile/json/read.h"
#include "record/browser.h"
#include "recording/rescope.h"
#include "report/text/callers.h"

static bool apply_scope(struct profile *profile, const struct scope *scope, GError **error)
{
	if (!scope->program_path && !scope->everything && !scope->only && !scope->exclude)
		return true;
	if (!profile->stacks->len && (profile->is_heap_only || profile->files->len))
		return fail(error, "this profile has no stacks to charge again; leave out the "
				   "options of scope");
	profile_rescope(profile, scope);
	return true;
}

int command_view(const struct options *options)
{
	g_autoptr(GError) error = NULL;
	struct place callers = options->report.style.callers;
	SCOPED_SINKS *sinks = destinations_open(options, &error);
	struct profile *profile = NULL;
	if (sinks)
		profile = profile_load(options->operands->len ? options->operands->pdata[0]
							      : DEFAULT_PROFILE,
				       &error);
	bool done = profile && apply_scope(profile, &options->capture.scope, &error) &&
		    (!callers.file || callers_check(profile, callers, &error));
	if (!done)
		say("%s", error->message);
	done = done &&
	       sinks_send(sinks, &(struct document){ .profile = profile }, WHOLE_RUN, DERIVED) &&
	       (!options->report.open || browser_show(sinks_page(sinks)));
	profile_destroy(profile);
	return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
