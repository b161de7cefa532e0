/*
 * A look at the page tables says what a block has not touched so far. From then on, all that the
 * process makes resident may lie in that block, until another look shows otherwise. So the figure
 * errs towards calling memory touched.
 */
#include "capture/sources/untouched.h"

#include "capture/sources/resident.h"
#include "capture/sources/source.h"
#include "util/cpu_budget.h"

#define MIN_BLOCK_BYTES (1 << 20)
#define MAX_BLOCKS 4096 /* in a process, that are still partly untouched */
/* A larger block is judged by how little the whole process has in RAM. */
#define MAX_LOOK_BYTES (INT64_C(8) << 30)
/* A block with less than one part in this many left untouched is done with. */
#define NEGLIGIBLE_PARTS 32
/* Most blocks are filled or gone by this age, and are not worth a look before it. */
#define FIRST_LOOK_NS (5 * NS_PER_MS)
/* A poll misses a touch if as much was given back beside it, so no look is trusted for ever. */
#define STALE_NS (250 * NS_PER_MS)
/* No thread is given pages faster than this, even huge ones. */
#define MOST_BYTES_PER_NS 20

static const struct cpu_share looking_share = { 400, 100 * NS_PER_MS };

struct look {
	int64_t time_ns; /* by which it was over; 0 if there has been none */
	int64_t absent_bytes;
	int64_t risen_bytes, faults; /* of the process, before it */
};

struct block {
	struct range range;
	int64_t born_ns; /* by the profile's clock */
	struct resident_history at_birth;
	/* We hear of a free late. A look that came after it saw nothing there, and is void. */
	struct look look, look_before;
	int64_t untouched_bytes; /* as the recording has it */
};

struct blocks {
	struct ledger *by_address; /* each owner is a struct block */
	GQueue queue;              /* those that have waited longest for a look come first */
	int64_t risen_bytes;       /* when they were last brought up to date */
	int64_t due_ns;
};

static void ignore_change(void *context, const struct range *part, int64_t change,
			  enum ledger_cause cause)
{
}

static void blocks_clear(void *state)
{
	struct blocks *blocks = state;
	ledger_destroy(blocks->by_address);
	g_queue_clear_full(&blocks->queue, g_free);
}

static struct blocks *blocks_of(struct process *process)
{
	static const struct state_type type = { sizeof(struct blocks), blocks_clear, AT_ROTATION };
	struct blocks *blocks = states_get(&process->states, &type);
	if (!blocks->by_address)
		blocks->by_address = ledger_create(ignore_change, NULL);
	return blocks;
}

static struct cpu_budget *budget_of(struct context *context)
{
	static const struct state_type type = { .size = sizeof(struct cpu_budget) };
	return states_get(&context->states, &type);
}

static int64_t size_of(struct span span)
{
	return (int64_t)(span.end - span.start);
}

static void revise(struct process *process, const struct block *block, struct revision revision)
{
	recording_revise(process->context->recording, block->range.claim.owner, revision);
}

static void set_untouched(struct process *process, struct block *block, int64_t bytes)
{
	bytes = bytes > size_of(block->range.span) / NEGLIGIBLE_PARTS ? bytes : 0;
	if (bytes != block->untouched_bytes)
		revise(process, block,
		       (struct revision){ .born_ns = block->born_ns,
					  .untouched_bytes = bytes - block->untouched_bytes });
	block->untouched_bytes = bytes;
}

static void watch(struct process *process, struct block model, struct span span)
{
	struct blocks *blocks = blocks_of(process);
	if (size_of(span) < MIN_BLOCK_BYTES || blocks->queue.length >= MAX_BLOCKS)
		return;
	struct block *block = g_new(struct block, 1);
	*block = (struct block){ .range = { span, model.range.claim },
				 .born_ns = model.born_ns,
				 .at_birth = model.at_birth };
	g_queue_push_head(&blocks->queue, block);
	ledger_claim(blocks->by_address, span, (struct claim){ .owner = block });
	revise(process, block, (struct revision){ .watched_bytes = size_of(span) });
	blocks->due_ns = MIN(blocks->due_ns, process->clock_ns + FIRST_LOOK_NS);
}

/* Its figure stays in the peaks that it was a part of. */
static void forget(struct process *process, struct block *block)
{
	struct blocks *blocks = blocks_of(process);
	int64_t untouched = block->untouched_bytes;
	revise(process, block,
	       (struct revision){ .watched_bytes = untouched - size_of(block->range.span) });
	revise(process, block,
	       (struct revision){ .watched_bytes = -untouched,
				  .untouched_bytes = -untouched,
				  .is_leaving = true });
	ledger_release(blocks->by_address, block->range.span);
	g_queue_remove(&blocks->queue, block);
	g_free(block);
}

/* The most that the process can have made resident from then up to its clock. */
static int64_t most_since(const struct process *process, int64_t time_ns)
{
	int64_t threads = MAX(g_hash_table_size(process->threads), 1);
	return CLAMP(process->clock_ns - time_ns, 0, 100 * NS_PER_SEC) * MOST_BYTES_PER_NS *
	       threads;
}

static const struct look *last_look(const struct process *process, const struct block *block)
{
	return block->look.time_ns <= process->clock_ns ? &block->look : &block->look_before;
}

static int64_t absent_now(struct process *process, const struct look *look)
{
	return look->absent_bytes - (resident_history(process).risen_bytes - look->risen_bytes);
}

/* With no look, all we know is that the process is smaller than the block. */
static int64_t absent_unseen(const struct process *process, const struct block *block)
{
	return block->at_birth.read_ns ? size_of(block->range.span) - block->at_birth.bytes -
						 most_since(process, block->at_birth.read_ns)
				       : 0;
}

/* It may have been filled since the last poll, unless there have been too few faults for that. */
static int64_t absent_when_freed(struct process *process, const struct look *look)
{
	int64_t by_polls =
		absent_now(process, look) - most_since(process, resident_history(process).read_ns);
	int64_t faults = process->context->host->faults(process->pid);
	return look->faults < 0 || faults < look->faults
		       ? by_polls
		       : MAX(by_polls,
			     look->absent_bytes - (faults - look->faults) * HUGE_PAGE_BYTES);
}

/* Nothing can be asked of it any more. It may have gone on as it did between the last polls. */
static int64_t absent_at_end(struct process *process, const struct look *look)
{
	return absent_now(process, look) - 2 * resident_history(process).last_rise_bytes;
}

static void conclude_block(struct process *process, struct block *block, bool is_freed,
			   int64_t staying_bytes)
{
	const struct look *look = last_look(process, block);
	int64_t absent = absent_unseen(process, block);
	if (look->time_ns)
		absent = is_freed ? absent_when_freed(process, look) : absent_at_end(process, look);
	set_untouched(process, block, absent - staying_bytes);
}

void untouched_observe(struct process *process, const struct range *part, enum ledger_cause cause)
{
	if (part->claim.evidence != MAPPING)
		return;
	if (cause == CAUSE_CLAIMED) {
		watch(process,
		      (struct block){ .range = *part,
				      .born_ns = process_run_ns(process),
				      .at_birth = resident_history(process) },
		      part->span);
		return;
	}
	const struct range *found = ledger_find(blocks_of(process)->by_address, part->span.start);
	if (!found)
		return;
	struct block *block = found->claim.owner;
	struct block whole = *block;
	int64_t staying_bytes = size_of(whole.range.span) - size_of(part->span);
	conclude_block(process, block, cause != CAUSE_OUTLIVED, staying_bytes);
	/* The recording must not take what stays for touched in between. */
	revise(process, &whole, (struct revision){ .watched_bytes = staying_bytes });
	forget(process, block);
	watch(process, whole, (struct span){ whole.range.span.start, part->span.start });
	watch(process, whole, (struct span){ part->span.end, whole.range.span.end });
	revise(process, &whole,
	       (struct revision){ .watched_bytes = -staying_bytes, .is_leaving = true });
}

/* Another process may touch shared pages, and they do not count as anonymous. */
static bool is_private(const GArray *mappings, struct span span)
{
	const struct mapping *mapping = spans_find(mappings, span.start);
	return mapping && !mapping->inode;
}

/* What a round of looks reads of the process only once, and only if it must. */
struct round {
	int64_t faults;
	GArray *mappings;
};

static int64_t count_absent(struct process *process, const struct block *block, struct round *round)
{
	const struct host *host = process->context->host;
	struct span span = block->range.span;
	int64_t absent = size_of(span) > MAX_LOOK_BYTES
				 ? size_of(span) - resident_history(process).most_bytes
				 : host->absent_bytes(process->pid, span);
	if (block->look.time_ns)
		return MIN(absent, block->look.absent_bytes);
	if (absent <= size_of(span) / NEGLIGIBLE_PARTS)
		return absent;
	if (!round->mappings)
		round->mappings = host->mappings(process->pid);
	/* If it is no longer there, we will soon hear why. */
	if (!spans_find(round->mappings, span.start))
		return -1;
	return is_private(round->mappings, span) ? absent : 0;
}

static void look_at(struct process *process, struct block *block, struct round *round)
{
	struct look look = { .risen_bytes = resident_history(process).risen_bytes,
			     .faults = round->faults };
	bool is_unchanged =
		block->look.time_ns && look.faults >= 0 && look.faults == block->look.faults;
	look.absent_bytes =
		is_unchanged ? block->look.absent_bytes : count_absent(process, block, round);
	look.time_ns = context_now_ns(process->context);
	/* What an interpreter frees as it shuts down counts as held, but is no longer there. */
	SCOPED_FD int memory_fd = process_open_memory(process);
	if (look.absent_bytes < 0 || !process_shows_interpreter_up(process, memory_fd))
		return;
	block->look_before = block->look;
	block->look = look;
}

static bool wants_look(struct process *process, const struct block *block, int64_t time_ns)
{
	const struct look *look = &block->look;
	if (!look->time_ns)
		return context_run_ns(process->context, time_ns) - block->born_ns >= FIRST_LOOK_NS;
	return time_ns - look->time_ns >= STALE_NS ||
	       look->absent_bytes - absent_now(process, look) >
		       size_of(block->range.span) / NEGLIGIBLE_PARTS;
}

static void look_at_some(struct process *process, int64_t time_ns)
{
	GQueue *queue = &blocks_of(process)->queue;
	struct cpu_budget *budget = budget_of(process->context);
	struct round round = { .faults = -1 };
	GList *link = queue->head;
	for (guint left = queue->length;
	     left && time_ns >= cpu_budget_due_ns(*budget, looking_share); left--) {
		GList *own = link;
		link = link->next;
		if (!wants_look(process, own->data, time_ns))
			continue;
		int64_t start_ns = thread_cpu_ns();
		if (round.faults < 0)
			round.faults = process->context->host->faults(process->pid);
		look_at(process, own->data, &round);
		cpu_budget_spend(budget, looking_share, time_ns, thread_cpu_ns() - start_ns);
		g_queue_unlink(queue, own);
		g_queue_push_tail_link(queue, own);
	}
	g_clear_pointer(&round.mappings, g_array_unref);
}

static void update(struct process *process, int64_t time_ns)
{
	struct blocks *blocks = blocks_of(process);
	int64_t risen_bytes = resident_history(process).risen_bytes;
	if (time_ns < blocks->due_ns && risen_bytes == blocks->risen_bytes)
		return;
	blocks->risen_bytes = risen_bytes;
	blocks->due_ns = time_ns + STALE_NS / 2;
	look_at_some(process, time_ns);
	for (GList *link = blocks->queue.head; link;) {
		struct block *block = link->data;
		link = link->next;
		if (!block->look.time_ns) {
			blocks->due_ns = time_ns + FIRST_LOOK_NS;
			continue;
		}
		set_untouched(process, block, absent_now(process, &block->look));
		if (block->look.absent_bytes <= size_of(block->range.span) / NEGLIGIBLE_PARTS)
			forget(process, block);
	}
}

static int64_t step(struct context *context, GHashTable *processes)
{
	FOR_EACH_PROCESS(process, processes)
	if (context->has_memory && process_is_running(process))
		update(process, context_now_ns(context));
	return INT64_MAX;
}

static void end(struct process *process)
{
	for (const GList *link = blocks_of(process)->queue.head; link; link = link->next)
		conclude_block(process, link->data, false, 0);
}

const struct source untouched_source = { .end = end, .step = step };
