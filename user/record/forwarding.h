/* Gives a launched program each signal that was meant for it, once, and stops us when it stops. */
#ifndef SCALENE_RECORD_FORWARDING_H
#define SCALENE_RECORD_FORWARDING_H

#include "util/util.h"

struct forwarding;

/* `command` is the program's, and `arguments` our own argv. Returns NULL with errno set. */
struct forwarding *forwarding_create(pid_t program, char **command, char **arguments);
/* Call it before the program is reaped, and its PID may become another's. */
void forwarding_destroy(struct forwarding *forwarding);

/* Whether the signal asks a program to end: SIGINT, SIGTERM, SIGQUIT or SIGHUP. */
bool signal_is_ending(int number);

/* Takes what a signalfd holds, and shows each to `observe` before the program can act on it. */
void forwarding_take(struct forwarding *forwarding, int signal_fd, void (*observe)(int number));

#endif
