/* CPython's own USDT probes, in the few builds that have them: collections and imports. */
#ifndef SCALENE_BPF_INTERPRETER_PROBES_H
#define SCALENE_BPF_INTERPRETER_PROBES_H

#include "usdt.h"

static __always_inline void on_gc_done(struct thread *thread, const struct process_config *config)
{
	if (!thread->gc_window || thread->gc_window != config->gc_window)
		return;
	thread->gc_window = 0;
	struct walk *walk = walk_claim(EVENT_COLLECTION, thread, config);
	if (!walk) {
		count_loss(LOST_INTERPRETER_EVENTS);
		return;
	}
	__u64 pause_ns = walk->event.time_ns - thread->gc_started_ns;
	__u64 waited_ns = thread->waited_ns - thread->waited_before_gc_ns;
	walk->event.collection.pause_ns = pause_ns;
	walk->event.collection.cpu_ns = pause_ns > waited_ns ? pause_ns - waited_ns : 0;
	walk_finish(walk, thread, URGENCY_PROBE, LOST_INTERPRETER_EVENTS);
}

static __always_inline void on_import(struct thread *thread, const struct process_config *config,
				      enum event_kind kind, __u64 name)
{
	struct walk *walk = walk_claim(kind, thread, config);
	if (!walk) {
		count_loss(LOST_INTERPRETER_EVENTS);
		return;
	}
	walk->frames[0] = 0;
	if (name)
		bpf_probe_read_user_str(walk->frames, MAX_MODULE_NAME_BYTES, (void *)name);
	if (ring_send(&walk->event, sizeof(walk->event) + MAX_MODULE_NAME_BYTES, URGENCY_SAMPLE))
		count_loss(LOST_INTERPRETER_EVENTS);
	walk_release(walk);
}

static __always_inline void on_interpreter_probe(struct pt_regs *registers, struct thread *thread,
						 struct process_config *config, __u64 cookie)
{
	__u8 probe = (__u8)cookie;

	if (probe == PROBE_GC_START) {
		thread->gc_window = config->gc_window;
		thread->waited_before_gc_ns = thread->waited_ns;
		thread->gc_started_ns = bpf_ktime_get_ns();
	} else if (probe == PROBE_GC_DONE) {
		on_gc_done(thread, config);
	} else if (probe == PROBE_IMPORT_START) {
		on_import(thread, config, EVENT_IMPORT_START, usdt_argument(registers, cookie, 0));
	} else {
		on_import(thread, config, EVENT_IMPORT_DONE, 0);
	}
}

#endif
