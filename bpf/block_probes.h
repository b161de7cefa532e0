/* The governed uprobes: each block that the C allocator hands out, and each large copy. */
#ifndef SCALENE_BPF_BLOCK_PROBES_H
#define SCALENE_BPF_BLOCK_PROBES_H

#include "usdt.h"

#define MIN_TRACED_FREE_BYTES 4096

/* Returns the word in which glibc keeps a block's size, or 0 if that is not known. */
static __always_inline __u64 chunk_header(const struct process_config *config, __u64 pointer)
{
	__u64 header = 0;
	if (config->glibc_chunks)
		bpf_probe_read_user(&header, sizeof(header), (void *)(pointer - 8));
	return header;
}

/* Sent on entry: by the time of the return, another thread may have been given the address. */
static __always_inline void report_free(struct thread *thread, const struct process_config *config,
					__u64 pointer, __u16 flags)
{
	struct event event;
	event_init(&event, is_finalizing(config) ? EVENT_FINALIZING : EVENT_FREE, thread);
	event.flags = flags;
	event.memory.address = pointer;
	event.memory.chunk_header = chunk_header(config, pointer);

	/* After a gap, who frees a block helps to tell a sliding window from a leak. */
	struct walk *walk = NULL;
	if (event.kind == EVENT_FREE && config->alloc_window > 1 &&
	    event.memory.chunk_header >= MIN_TRACED_FREE_BYTES)
		walk = walk_claim(EVENT_FREE, thread, config);
	if (walk) {
		walk->event = event;
		walk_finish(walk, thread, URGENCY_PROBE, LOST_MEMORY_EVENTS);
	} else if (ring_send(&event, sizeof(event), URGENCY_PROBE) && event.kind == EVENT_FREE) {
		count_loss(LOST_MEMORY_EVENTS);
	}
}

static __always_inline void report_request(struct thread *thread,
					   const struct process_config *config, __u64 chunk_bytes)
{
	struct walk *walk = walk_claim(EVENT_LARGE_REQUEST, thread, config);
	if (!walk) {
		count_loss(LOST_MEMORY_EVENTS);
		return;
	}
	walk->event.memory.size = chunk_bytes;
	walk_finish(walk, thread, URGENCY_PROBE, LOST_MEMORY_EVENTS);
}

/* It serves the size ladder too. */
static __always_inline void on_allocator_entry(struct pt_regs *registers, struct thread *thread,
					       struct process_config *config, __u64 cookie)
{
	__u64 first = REG_ARG1(registers);
	__u64 second = REG_ARG2(registers);
	__u64 third = REG_ARG3(registers);
	__u64 sp = REG_SP(registers);
	__u8 kind = (__u8)cookie;
	if (kind == CALL_LARGE_REQUEST && !is_finalizing(config))
		report_request(thread, config, usdt_argument(registers, cookie, 0));
	if (kind == CALL_LARGE_REQUEST || !config->alloc_window)
		return;
	/* realloc calls malloc and free itself; only the outermost call counts. */
	struct allocator_call *call = &thread->call;
	if (in_probed_allocator(thread, config) && sp <= call->sp)
		return;

	call->window = 0;
	if ((kind == CALL_FREE || kind == CALL_REALLOC) && first)
		report_free(thread, config, first, kind == CALL_REALLOC ? FLAG_REALLOC : 0);
	if (kind == CALL_FREE)
		return;

	if (kind == CALL_MALLOC)
		call->size = first;
	else if (kind == CALL_CALLOC)
		call->size = first * second;
	else
		call->size = kind == CALL_POSIX_MEMALIGN ? third : second;
	call->kind = kind;
	call->pointer = first;
	call->sp = sp;
	call->window = config->alloc_window;
}

static __always_inline void on_allocator_return(struct pt_regs *registers, struct thread *thread,
						struct process_config *config)
{
	__u64 result = REG_RESULT(registers);
	__u64 caller = REG_IP(registers);
	__u64 sp = REG_SP(registers);
	thread->probed_return_ip = caller;
	struct allocator_call *call = &thread->call;
	if (!in_probed_allocator(thread, config) || sp < call->sp + RETURN_ADDRESS_BYTES)
		return;
	call->window = 0;

	__u64 block = result;
	if (call->kind == CALL_POSIX_MEMALIGN) {
		block = 0;
		if ((int)result == 0)
			bpf_probe_read_user(&block, sizeof(block), (void *)call->pointer);
	}
	bool resizes = call->kind == CALL_REALLOC && call->pointer;
	if (!call->size || (!block && !resizes) || is_finalizing(config))
		return;

	struct walk *walk = walk_claim(EVENT_ALLOC, thread, config);
	if (!walk) {
		count_loss(LOST_MEMORY_EVENTS);
		return;
	}
	walk->event.memory.address = block;
	walk->event.memory.size = call->size;
	walk->event.memory.chunk_header = chunk_header(config, block);
	walk->event.user.ip = caller;
	if (resizes) {
		walk->event.flags = FLAG_REALLOC;
		walk->event.memory.old_address = call->pointer;
	}
	walk_finish(walk, thread, URGENCY_PROBE, LOST_MEMORY_EVENTS);
}

static __always_inline void on_copy(struct pt_regs *registers, struct thread *thread,
				    struct process_config *config)
{
	__u64 size = REG_ARG3(registers);
	if (!config->copy_window || size < config->min_copy_bytes)
		return;

	struct walk *walk = walk_claim(EVENT_COPY, thread, config);
	if (!walk) {
		count_loss(LOST_COPIES);
		return;
	}
	walk->event.memory.size = size;
	walk_finish(walk, thread, URGENCY_PROBE, LOST_COPIES);
}

#endif
