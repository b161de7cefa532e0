/* Lets `ctl` switch an agent off and on. Unlike in other captures, no target may do that. */
#ifndef SCALENE_AGENT_SWITCH_H
#define SCALENE_AGENT_SWITCH_H

#include "capture/services.h"

/* Either may be -1. When one is readable, call switch_serve(), which never waits. */
struct agent_switch {
	int listener;
	int client; /* that has yet to ask. It loses its place to the next */
};

struct agent_switch switch_open(void);
void switch_close(struct agent_switch *sockets);
void switch_serve(struct agent_switch *sockets, struct services *services);

#endif
