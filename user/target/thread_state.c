#include "target/thread_state.h"

#include <linux/futex.h>
#include <sys/syscall.h>

static char *read_thread_file(pid_t pid, pid_t tid, const char *name)
{
	g_autofree char *path = g_strdup_printf("task/%d/%s", tid, name);
	return proc_read(pid, path);
}

static bool read_status(pid_t pid, pid_t tid, struct thread_state *state)
{
	g_autofree char *status = read_thread_file(pid, tid, "status");
	g_autofree char *word = proc_status_field(status, "State");
	if (!word || word[0] == 'Z' || word[0] == 'X')
		return false;
	state->letter = word[0];
	const char *name = status + strcspn(status, "\t") + 1;
	if (g_str_has_prefix(status, "Name:\t"))
		g_strlcpy(state->name, name, MIN(strcspn(name, "\n") + 1, sizeof(state->name)));
	const char *const counts[] = { "voluntary_ctxt_switches", "nonvoluntary_ctxt_switches" };
	for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
		g_autofree char *count = proc_status_field(status, counts[i]);
		state->switches += count ? g_ascii_strtoull(count, NULL, 10) : 0;
	}
	return true;
}

/* The file has "running", or else a call's number, its arguments if there is one, sp and ip. */
static void read_registers(pid_t pid, pid_t tid, struct thread_state *state)
{
	g_autofree char *text = read_thread_file(pid, tid, "syscall");
	char *cursor = text;
	long number = text ? (long)g_ascii_strtoll(text, &cursor, 10) : 0;
	state->is_blocked = cursor != text;
	state->system_call = state->is_blocked && number >= 0 ? number : NO_SYSTEM_CALL;
	if (text && !state->is_blocked)
		state->letter = 'R';
	if (!state->is_blocked)
		return;
	for (size_t i = 0; number >= 0 && i < G_N_ELEMENTS(state->arguments); i++)
		state->arguments[i] = g_ascii_strtoull(cursor, &cursor, 16);
	state->sp = g_ascii_strtoull(cursor, &cursor, 16);
	state->ip = g_ascii_strtoull(cursor, &cursor, 16);
}

bool thread_state_read(pid_t pid, pid_t tid, struct thread_state *state)
{
	*state = (struct thread_state){ 0 };
	if (!read_status(pid, tid, state))
		return false;
	read_registers(pid, tid, state);
	/* If the kernel said nothing, the thread may have just ended. */
	return state->is_blocked || state->letter == 'R' ||
	       read_status(pid, tid, &(struct thread_state){ 0 });
}

bool thread_state_holds(pid_t pid, pid_t tid, const struct thread_state *state)
{
	/* In this order: had it run, it would either be running now, or have left the CPU again. */
	struct thread_state now = { 0 };
	read_registers(pid, tid, &now);
	return state->is_blocked && now.is_blocked && read_status(pid, tid, &now) &&
	       now.switches == state->switches && now.sp == state->sp && now.ip == state->ip;
}

uint64_t thread_state_futex(const struct thread_state *state, bool *has_timeout)
{
	int operation = (int)state->arguments[1] & FUTEX_CMD_MASK;
	*has_timeout = state->arguments[3] != 0;
	return state->system_call == SYS_futex &&
			       (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET)
		       ? state->arguments[0]
		       : 0;
}

const char *thread_state_word(const struct thread_state *state)
{
	switch (state->letter) {
	case 'R':
		return "running";
	case 'D':
		return "uninterruptible";
	case 'T':
	case 't':
		return "stopped";
	default:
		return "sleeping";
	}
}

char *thread_state_call(const struct thread_state *state)
{
	/* clang-format off */
#define CALL(name) [SYS_##name] = #name
	/* Those in which a thread commonly blocks. */
	static const char *const names[] = {
		CALL(accept), CALL(accept4), CALL(clock_nanosleep), CALL(clone), CALL(close),
		CALL(connect), CALL(epoll_pwait), CALL(fcntl), CALL(fdatasync), CALL(flock),
		CALL(fsync), CALL(futex), CALL(getdents64), CALL(getrandom), CALL(io_uring_enter),
		CALL(ioctl), CALL(msync), CALL(nanosleep), CALL(newfstatat), CALL(openat),
		CALL(ppoll), CALL(pread64), CALL(pselect6), CALL(pwrite64), CALL(read), CALL(readv),
		CALL(recvfrom), CALL(recvmsg), CALL(restart_syscall), CALL(rt_sigsuspend),
		CALL(rt_sigtimedwait), CALL(sendfile), CALL(sendmsg), CALL(sendto), CALL(statx),
		CALL(wait4), CALL(waitid), CALL(write), CALL(writev),
#ifdef __x86_64__
		CALL(epoll_wait), CALL(open), CALL(pause), CALL(poll), CALL(select), CALL(vfork),
#endif
	};
	/* clang-format on */
	long number = state->system_call;
	if (number == NO_SYSTEM_CALL)
		return NULL;
	return (size_t)number < G_N_ELEMENTS(names) && names[number]
		       ? g_strdup(names[number])
		       : g_strdup_printf("syscall_%ld", number);
}
