/* Attaches uprobes to one process, by whichever interface the kernel has. */
#ifndef SCALENE_CAPTURE_BPF_UPROBES_H
#define SCALENE_CAPTURE_BPF_UPROBES_H

#include "target/elf/libc.h"

/* BPF_TRACE_UPROBE_MULTI, from Linux 6.6; older headers lack it. */
#define ATTACH_TYPE_UPROBE_MULTI 48

/* Whether uprobe_multi links exist and follow a whole process: at first they followed one thread.
 */
bool uprobes_multi_works(void);

/*
 * From Linux 6.11 a return probe makes a system call, and until a later fix a seccomp filter
 * could kill the target for it. A target can install a filter at any time, so this asks about
 * the kernel alone. It forks: call it before starting threads.
 */
bool uprobes_return_is_safe(void);

struct uprobe_request {
	bool multi;
	bool on_return;
	int program_fd;
	int file_fd;
	pid_t pid;
	struct probe_set probes;
};

/*
 * Adds up to MAX_PROBES descriptors that keep the probes attached, even on failure. Returns 0 or an
 * errno. It uses nothing of GLib, so the guard may call it.
 */
int uprobes_link(const struct uprobe_request *request, int *fds, unsigned *count);

#endif
