/* OpenTelemetry's otel_memory probes, by which an allocator reports a sample of its blocks. */
#ifndef SCALENE_BPF_SAMPLE_PROBES_H
#define SCALENE_BPF_SAMPLE_PROBES_H

#include "usdt.h"

static __always_inline void on_sample_probe(struct pt_regs *registers, struct thread *thread,
					    struct process_config *config, __u64 cookie)
{
	if (is_finalizing(config))
		return;
	bool is_end = (__u8)cookie == PROBE_SAMPLED_END;
	struct walk *walk =
		walk_claim(is_end ? EVENT_SAMPLED_END : EVENT_SAMPLED_BLOCK, thread, config);
	if (!walk) {
		count_loss(LOST_MEMORY_EVENTS);
		return;
	}
	walk->event.block.address = usdt_argument(registers, cookie, 0);
	if (is_end) {
		if (walk_send(walk, URGENCY_SAMPLE))
			count_loss(LOST_MEMORY_EVENTS);
		walk_release(walk);
		return;
	}
	walk->event.block.size = usdt_argument(registers, cookie, 1);
	struct block_details details = { .growth = walk->event.block.size };
	if ((__u8)cookie != PROBE_SAMPLED_BLOCK)
		bpf_probe_read_user(&details, sizeof(details),
				    (void *)usdt_argument(registers, cookie, 3));
	walk->event.block.growth = details.growth;
	walk->event.block.old_address = details.old_address;
	walk->event.block.old_size = details.old_size;
	walk->event.user.ip = details.caller;
	walk->event.block.weight = usdt_argument(registers, cookie, 2);
	walk_finish(walk, thread, URGENCY_PROBE, LOST_MEMORY_EVENTS);
}

#endif
