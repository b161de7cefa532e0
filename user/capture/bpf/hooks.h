/*
 * Governs what runs for every process on the host: the clock and the tracepoints. Each pays for
 * what it costs the CPU that it costs most, whoever runs there. Past its share it gives way to
 * something cheaper, and it is tried again when it has saved up.
 */
#ifndef SCALENE_CAPTURE_BPF_HOOKS_H
#define SCALENE_CAPTURE_BPF_HOOKS_H

#include "capture/bpf/loader.h"
#include "capture/processes.h"

struct hooks;

struct hooks *hooks_create(struct kernel *kernel, const struct processes *processes);
/* Accepts NULL. */
void hooks_destroy(struct hooks *hooks);

/* These follow kernel_resume(), and come before kernel_pause() or kernel_finish(). */
void hooks_resume(struct hooks *hooks);
void hooks_pause(struct hooks *hooks);

/* Returns when it is next due. */
int64_t hooks_govern(struct hooks *hooks);
/* Whether mappings should be seen by probes on libc, since that costs less than to watch all calls.
 */
bool hooks_want_wrappers(const struct hooks *hooks);

/* Charges what has been waited until now. */
void hooks_flush(struct hooks *hooks);
void hooks_rotate(struct hooks *hooks);
void hooks_describe(const struct hooks *hooks, struct profile *profile);

#endif
