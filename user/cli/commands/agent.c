#include "cli/commands/agent.h"

#include <stdlib.h>

#include "agent/agent.h"
#include "cli/commands/destinations.h"
#include "record/signals.h"
#include "target/proc.h"

int command_agent(const struct options *options)
{
	signals_catch_for_attach();
	g_autoptr(GError) error = NULL;
	SCOPED_SINKS *sinks = proc_check(&error) ? destinations_open(options, &error) : NULL;
	if (sinks && agent_run(&options->agent, &options->capture, sinks, &error))
		return EXIT_SUCCESS;
	say("%s", error->message);
	return EXIT_FAILURE;
}
