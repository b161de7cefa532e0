#include "profile/termination.h"

#include <signal.h>
#include <sys/wait.h>

struct termination termination_of_status(int status, enum termination_kind if_killed)
{
	if (!WIFSIGNALED(status))
		return (struct termination){ TERMINATED_BY_EXIT, WEXITSTATUS(status) };
	return (struct termination){ WTERMSIG(status) == SIGKILL ? if_killed : TERMINATED_BY_SIGNAL,
				     WTERMSIG(status) };
}

struct termination termination_worse(struct termination first, struct termination second)
{
	return second.kind > first.kind || (second.kind == first.kind && !first.number) ? second
											: first;
}

char *termination_signal_name(struct termination termination)
{
	const char *name = sigabbrev_np((int)termination.number);
	return name ? g_strconcat("SIG", name, NULL)
		    : g_strdup_printf("signal %u", termination.number);
}

char *termination_phrase(struct termination termination)
{
	g_autofree char *name = termination_signal_name(termination);
	switch (termination.kind) {
	case TERMINATED_UNSEEN:
		return g_strdup("ended, with a status that could not be seen");
	case TERMINATED_BY_EXIT:
		return g_strdup_printf("exited with status %u", termination.number);
	case TERMINATED_BY_SIGNAL:
		return g_strdup_printf("was killed by %s", name);
	case TERMINATED_LIKELY_BY_OOM:
		return g_strdup_printf("was killed by %s, most likely from the OOM killer", name);
	case TERMINATED_BY_OOM:
		return g_strdup("was killed by the OOM killer");
	default:
		return NULL;
	}
}
