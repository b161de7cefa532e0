/* The frame walker's kernel side, and the globals that every program uses. */
#include "common.h"

#include "walk_operations.h"

/* A new thread misses a few times while it starts; only later misses mark a thread of C code. */
#define FREE_SEARCHES 16
#define SEARCH_PAUSE_NS_PER_STATE 5000

#define GC_GENERATIONS 3
#define SETTLED_ENTRIES 8192

char LICENSE[] SEC("license") = "Dual MIT/GPL";

bool paused;
bool switches_are_off, faults_are_off;
__u64 losses[KERNEL_LOSSES];
__u32 page_shift;
__u64 ring_bytes;
__u64 wake_at_bytes;

static struct settled settled[SETTLED_ENTRIES];

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 32768);
	__type(key, __u64);
	__type(value, __u8);
} sent_codes SEC(".maps");

WALK_INLINE long walk_read(struct walk *walk, void *to, __u32 size, __u64 address)
{
	return bpf_probe_read_user(to, size, (void *)address);
}

WALK_INLINE struct settled *walk_settled(__u64 key)
{
	return &settled[key % SETTLED_ENTRIES];
}

WALK_INLINE int walk_code_is_new(struct walk *walk)
{
	__u64 id = walk->code_id; /* Linux 6.1 takes a key only from the stack or a map */
	return !bpf_map_lookup_elem(&sent_codes, &id);
}

WALK_INLINE void walk_code_sent(struct walk *walk)
{
	__u8 present = 1;
	__u64 id = walk->code_id;
	bpf_map_update_elem(&sent_codes, &id, &present, BPF_ANY);
}

WALK_INLINE long walk_send_part(struct walk *walk, __u32 data_bytes)
{
	__u64 ids = bpf_get_current_uid_gid();
	walk->part.uid = (__u32)ids;
	walk->part.gid = ids >> 32;
	/* What is left for user space to read may soon be freed. */
	return ring_send(&walk->part, CODE_PART_HEADER_BYTES + data_bytes,
			 walk->part.unreadable ? URGENCY_LIFECYCLE : URGENCY_SAMPLE);
}

static __always_inline void find_state(struct walk *walk, struct thread *thread)
{
	walk->frame = 0;
	walk->tstate = thread->tstate;
	if (walk_accept_tstate(walk) || walk->event.time_ns < thread->next_search_ns)
		return;

	walk_search_tstate(walk);
	if (walk->frame) {
		thread->tstate = walk->tstate;
		thread->failed_searches = 0;
	} else if (++thread->failed_searches > FREE_SEARCHES &&
		   walk->states_tried > FREE_SEARCHES) {
		thread->next_search_ns =
			walk->event.time_ns + (__u64)walk->states_tried * SEARCH_PAUSE_NS_PER_STATE;
	}
}

/* Sets walk->frame to the current thread's innermost frame, or to 0 if it runs no Python. */
__noinline int stack_find_top(struct walk *walk, struct thread *thread)
{
	if (!walk || !thread)
		return 0;
	find_state(walk, thread);
	walk_find_running_state(walk);
	return 0;
}

__noinline int stack_walk(struct walk *walk)
{
	if (!walk || !walk->frame)
		return 0;
	if (walk_holds_gil(walk))
		walk->event.flags |= FLAG_HOLDS_GIL;
	walk_frames(walk);
	walk_operation(walk);
	return 0;
}

__noinline __u64 stack_signature(struct walk *walk)
{
	return walk ? walk_signature(walk) : 1;
}

/* Appends enough of the C stack for user space to see who called into libc. */
__noinline int stack_add_native(struct walk *walk)
{
	if (!walk)
		return 0;
	struct pt_regs *user = (struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());
	struct event *event = &walk->event;
	event->user = (struct native_registers){ REG_IP(user), REG_SP(user), REG_FP(user),
						 REG_LINK(user) };
	__u64 depth = event->depth;
	if (depth <= MAX_FRAMES &&
	    !bpf_probe_read_user(&walk->frames[depth], 8 * NATIVE_STACK_WORDS,
				 (void *)event->user.sp))
		event->flags |= FLAG_NATIVE_STACK;
	return 0;
}

/* For a thread that blocks: FLAG_WAITS_FOR_GIL, FLAG_HOLDS_GIL or 0. `futex` is 0 for other waits.
 */
__noinline int stack_gil_role(struct walk *walk, __u64 futex)
{
	if (!walk || !walk->frame)
		return 0;
	const struct py_layout *py = &walk->py;
	if (futex) {
		/* Every wait for the GIL is on one of the locks inside its structure. */
		__u64 gil = py->runtime + py->runtime_gil;
		if (py->interp_gil)
			gil = walk_word(walk, walk->own_interp + py->interp_gil);
		if (futex - gil < py->gil_bytes)
			return FLAG_WAITS_FOR_GIL;
	}
	return walk_holds_gil(walk) ? FLAG_HOLDS_GIL : 0;
}

/* Adds to a tick whether the collector is running, and how many collections it has finished. */
__noinline int stack_read_collector(struct walk *walk)
{
	if (!walk || !(walk->event.flags & FLAG_HOLDS_GIL))
		return 0;
	const struct py_layout *py = &walk->py;
	__u64 gc = py->runtime_gc ? py->runtime + py->runtime_gc : walk->own_interp + py->interp_gc;
	if ((__u32)walk_word(walk, gc + py->gc_collecting))
		walk->event.flags |= FLAG_COLLECTING;

	__u64 stats = gc + py->gc_collecting - py->gc_stats_before;
	if (py->gc_young_records)
		stats = walk_word(walk, stats);
	for (__u64 generation = 0; generation < GC_GENERATIONS; generation++) {
		__u64 latest = stats;
		if (py->gc_young_records) {
			/* A ring of records, and after it the index of the newest in a word of its
			 * own. */
			stats += (__u64)py->gc_stats_bytes *
				 (generation ? py->gc_old_records : py->gc_young_records);
			latest += (__u64)py->gc_stats_bytes * (__u8)walk_word(walk, stats);
			stats += 8;
		} else {
			stats += py->gc_stats_bytes;
		}
		walk->event.tick.collections += walk_word(walk, latest + py->gc_stats_count);
	}
	return 0;
}
