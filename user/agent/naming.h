/*
 * Names a process from what /proc says of it. All of that is the target's own text. Of its command
 * only the program's name is used, and of its environment only the variables that hold names.
 */
#ifndef SCALENE_AGENT_NAMING_H
#define SCALENE_AGENT_NAMING_H

#include <sys/types.h>

#include "util/util.h"

#define MAX_NAME_BYTES 128

/* No member may be NULL. */
struct process_facts {
	const char *host;
	const char *cgroups, *mounts; /* the files "cgroup" and "mountinfo" */
	char **command, **environment;
};

/* Returns strings such as "service.name=shop", always with that key first. */
GPtrArray *naming_from_facts(const struct process_facts *facts);
/* The same for a running process. `parents` are its parent's labels, or NULL. */
GPtrArray *naming_of_process(pid_t pid, const char *host, const GPtrArray *parents);
/* From our own OTEL_RESOURCE_ATTRIBUTES, or else the kernel's. */
char *naming_host(void);

#endif
