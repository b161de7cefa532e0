#include "capture/sources/pool_workers.h"

#include "capture/sources/source.h"
#include "profile/packages.h"

#define MAX_PACKAGES 12
#define NOTABLE_DISPUTED_SEC 0.1
#define NOTABLE_DISPUTED_SHARE 0.05

/* What a frame says that its thread may wait for, or work for. */
enum sign {
	STANDARD_POOL = 1 << 0,
	OTHER_POOL = 1 << 1,
	SOME_THREAD = 1 << 2, /* whichever the library above it has started */
	ONE_THREAD = 1 << 3,
	A_COMMAND = 1 << 4,
};

static const struct {
	const char *file, *function;
	enum sign sign;
} signs[] = {
	{ "/concurrent/futures/", NULL, STANDARD_POOL },
	{ "/multiprocessing/", NULL, STANDARD_POOL },
	{ "/joblib/", NULL, OTHER_POOL },
	{ "/dask/", NULL, OTHER_POOL },
	{ "/threading.py", "wait", SOME_THREAD },
	{ "/threading.py", "join", ONE_THREAD },
	{ "/subprocess.py", "wait", A_COMMAND },
	{ "/subprocess.py", "communicate", A_COMMAND },
};

/* The frames inside a stack's line, or with no line all that are the thread's own. */
struct library_part {
	const struct recorded_line *line; /* the stack's, when this was worked out */
	bool has_line;
	guint depth;
	guint waiting_frame; /* the outermost of them that has a sign */
	unsigned signs;
	guint packages[MAX_PACKAGES]; /* hashes of the names of installed ones; then zeros */
};

/* How strongly a waiting line is tied to a worker. */
enum tie {
	NO_TIE,
	BY_WAITING,
	BY_STANDARD_POOL,
	BY_PACKAGE,
};

/* A thread's. */
struct member {
	struct process *process;
	bool has_run_program;
	struct tally *waiting; /* where it is, if that is a line that may wait for workers */
	GHashTable *waiters;   /* a reference to the set that it is then in */
};

static void member_clear(void *state)
{
	struct member *member = state;
	if (member->waiters)
		g_hash_table_remove(member->waiters, member);
	g_clear_pointer(&member->waiters, g_hash_table_unref);
}

static struct member *member_of(struct thread *thread)
{
	static const struct state_type type = { sizeof(struct member), member_clear, 0 };
	return states_get(&thread->states, &type);
}

static GHashTable *waiters_of(struct context *context)
{
	static const struct state_type type = { sizeof(GHashTable *), state_clear_table, 0 };
	GHashTable **set = states_get(&context->states, &type);
	if (!*set)
		*set = g_hash_table_new(NULL, NULL);
	return *set;
}

static int64_t *disputed_ns_of(struct context *context)
{
	static const struct state_type type = { sizeof(int64_t), NULL, AT_ROTATION };
	return states_get(&context->states, &type);
}

static void add_package(struct library_part *part, const char *path)
{
	g_autofree char *package = path_in_site_packages(path) ? package_of(path) : NULL;
	if (!package)
		return;
	guint hash = g_str_hash(package) | 1;
	for (int i = 0; i < MAX_PACKAGES && part->packages[i] != hash; i++) {
		if (!part->packages[i]) {
			part->packages[i] = hash;
			break;
		}
	}
}

static struct library_part find_part(const struct recorded_stack *stack)
{
	struct library_part part = { .line = stack->line };
	for (; part.depth < stack->depth; part.depth++) {
		const struct function *function = stack->locations[part.depth]->function;
		part.has_line = function->standing == IN_SCOPE;
		if (part.has_line)
			break;
		/* A thread's start is awaited too, but none of its work. */
		if (function_is(function, "/threading.py", "start"))
			part.signs &= ~(unsigned)SOME_THREAD;
		for (size_t i = 0; i < G_N_ELEMENTS(signs); i++) {
			if (function_is(function, signs[i].file, signs[i].function)) {
				part.signs |= signs[i].sign;
				part.waiting_frame = part.depth;
			}
		}
		if (!part.depth ||
		    function->file != stack->locations[part.depth - 1]->function->file)
			add_package(&part, function->file->path);
		/* What lies outside this, a forked worker has only inherited. */
		if (function_is(function, "/multiprocessing/process.py", "_bootstrap")) {
			part.depth++;
			break;
		}
	}
	return part;
}

static const struct library_part *part_of(struct context *context,
					  const struct recorded_stack *stack)
{
	static const struct state_type type = { sizeof(GHashTable *), state_clear_table,
						AT_ROTATION };
	GHashTable **parts = states_get(&context->states, &type);
	if (!*parts)
		*parts = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	struct library_part *part = g_hash_table_lookup(*parts, stack);
	/* The program may have narrowed the scope since. */
	if (!part || part->line != stack->line) {
		struct library_part found = find_part(stack);
		part = g_memdup2(&found, sizeof(found));
		g_hash_table_insert(*parts, (void *)stack, part);
	}
	return part;
}

static void set_waiting(struct member *member, struct tally *tally)
{
	if (tally && !member->waiters)
		member->waiters = g_hash_table_ref(waiters_of(member->process->context));
	if (tally && !member->waiting)
		g_hash_table_add(member->waiters, member);
	else if (!tally && member->waiting)
		g_hash_table_remove(member->waiters, member);
	member->waiting = tally;
}

void pool_workers_observe(struct process *process, uint32_t tid, struct tally *tally)
{
	/* With no waits, a thread's last sample does not say where it is. */
	if (process->context->options->no_waits)
		return;
	struct member *member = member_of(process_thread(process, tid));
	const struct library_part *part =
		tally->stack->in_scope ? part_of(process->context, tally->stack) : NULL;
	bool has_line = part && part->has_line;
	member->process = process;
	member->has_run_program |= has_line;
	set_waiting(member, has_line && part->signs ? tally : NULL);
}

static bool share_a_package(const struct library_part *first, const struct library_part *second)
{
	for (int i = 0; i < MAX_PACKAGES && first->packages[i]; i++)
		for (int at = 0; at < MAX_PACKAGES; at++)
			if (first->packages[i] == second->packages[at])
				return true;
	return false;
}

/* If another thread runs the program, that is the likelier one to be joined. */
static bool runs_program_alone(const struct member *waiter)
{
	FOR_EACH_VALUE (struct thread, thread, waiter->process->threads) {
		const struct member *other = member_of(thread);
		if (other != waiter && other->has_run_program)
			return false;
	}
	return true;
}

static enum tie tie_between(const struct member *waiter, const struct library_part *waits,
			    const struct member *worker, const struct library_part *works)
{
	bool is_apart = waiter->process != worker->process;
	unsigned both = waits->signs & works->signs;
	/* A server's thread is in libraries alone between requests, and works for no other. */
	if (!is_apart && worker->has_run_program && !(both & OTHER_POOL))
		return NO_TIE;
	if (share_a_package(waits, works))
		return BY_PACKAGE;
	if (both & STANDARD_POOL)
		return BY_STANDARD_POOL;
	if (is_apart ? waits->signs & A_COMMAND
		     : waits->signs == ONE_THREAD && runs_program_alone(waiter))
		return BY_WAITING;
	return NO_TIE;
}

/* The nearest process counts first, and then the strongest tie. Two lines that are level cancel. */
static const struct member *find_waiter(const struct member *worker,
					const struct library_part *works, int64_t cpu_ns)
{
	struct context *context = worker->process->context;
	const struct member *best = NULL;
	int best_rank = 0;
	bool is_disputed = false;
	FOR_EACH_VALUE (struct member, waiter, waiters_of(context)) {
		int generations = process_generations_below(worker->process, waiter->process);
		const struct recorded_stack *stack = waiter->waiting->stack;
		enum tie tie =
			generations < 0 || waiter == worker
				? NO_TIE
				: tie_between(waiter, part_of(context, stack), worker, works);
		int rank = (MAX_ANCESTORS - generations) * (BY_PACKAGE + 1) + (int)tie;
		if (tie == NO_TIE || rank < best_rank)
			continue;
		is_disputed = best && rank == best_rank &&
			      (is_disputed || stack->line != best->waiting->stack->line);
		best = waiter;
		best_rank = rank;
	}
	if (is_disputed)
		*disputed_ns_of(context) += cpu_ns;
	return is_disputed ? NULL : best;
}

struct tally *pool_workers_infer(struct process *process, uint32_t tid, const struct tally *tally,
				 int64_t cpu_ns)
{
	struct context *context = process->context;
	if (!tally->stack->depth || !g_hash_table_size(waiters_of(context)))
		return NULL;
	const struct library_part *works = part_of(context, tally->stack);
	struct member *worker = member_of(process_thread(process, tid));
	worker->process = process;
	const struct member *waiter = works->has_line ? NULL : find_waiter(worker, works, cpu_ns);
	if (!waiter)
		return NULL;

	/* The frames further in are only the waiting itself. */
	const struct recorded_stack *outer = waiter->waiting->stack;
	guint from = part_of(context, outer)->waiting_frame;
	guint depth = works->depth + outer->depth - from;
	if (depth > MAX_FRAMES)
		return NULL;
	struct location *locations[MAX_FRAMES];
	memcpy(locations, tally->stack->locations, works->depth * sizeof(*locations));
	memcpy(locations + works->depth, outer->locations + from,
	       (outer->depth - from) * sizeof(*locations));
	struct recorded_operation *own = tally->stack->operation;
	return recording_tally_for(context->recording, tally->thread, own ? own : outer->operation,
				   locations, depth);
}

static void carry(struct process *process)
{
	FOR_EACH_VALUE (struct thread, thread, process->threads) {
		struct member *member = member_of(thread);
		member->waiting = process_carry_tally(process, thread, member->waiting);
	}
}

static void forget_waits(struct process *process)
{
	FOR_EACH_VALUE (struct thread, thread, process->threads)
		set_waiting(member_of(thread), NULL);
}

static void describe(struct context *context, struct profile *profile)
{
	double disputed_sec = (double)*disputed_ns_of(context) / NS_PER_SEC;
	if (disputed_sec >=
	    MAX(NOTABLE_DISPUTED_SEC, NOTABLE_DISPUTED_SHARE * figures_cpu_sec(&profile->totals)))
		profile_add_note(profile,
				 "Workers of pools ran for %.2f s while several lines waited for "
				 "such workers, so that time is on none of those lines.",
				 disputed_sec);
}

const struct source pool_workers_source = {
	.describe = describe, .after_gap = forget_waits, .carry = carry, .end = forget_waits
};
