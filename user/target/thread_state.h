/* What the kernel says that one thread is doing now. Asking does not disturb the thread. */
#ifndef SCALENE_TARGET_THREAD_STATE_H
#define SCALENE_TARGET_THREAD_STATE_H

#include "target/proc.h"

#define NO_SYSTEM_CALL (-1)

struct thread_state {
	char letter; /* as ps shows it */
	char name[16];
	uint64_t switches; /* how often it has left a CPU */
	/* The rest is known only while it is off the CPU, and if the kernel lets us see. */
	bool is_blocked;
	long system_call;
	uint64_t arguments[6];
	uint64_t sp, ip;
};

/* Returns false if the thread has gone. */
bool thread_state_read(pid_t pid, pid_t tid, struct thread_state *state);
/* Whether the thread was blocked then, and has not run since. */
bool thread_state_holds(pid_t pid, pid_t tid, const struct thread_state *state);

/* The address that it waits on in futex(), or 0. */
uint64_t thread_state_futex(const struct thread_state *state, bool *has_timeout);
/* Such as "sleeping". */
const char *thread_state_word(const struct thread_state *state);
/* The name, or else the number, of the system call that it is in. NULL if it is in none. */
char *thread_state_call(const struct thread_state *state);

#endif
