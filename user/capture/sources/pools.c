#include "capture/sources/pools.h"

#include "capture/preloaded.h"
#include "capture/sources/resident.h"
#include "capture/sources/source.h"
#include "util/cpu_budget.h"

/* Merely importing such a library takes less, and pandas does that. */
#define NOTABLE_MB 16
#define NOTABLE_SHARE 0.1
/* A process is searched for them when it has grown by this much. */
#define SEARCH_STEP_BYTES (8 << 20)

static const struct cpu_share search_share = { 1000, 20 * NS_PER_MS };

static const struct known_pool {
	const char *file; /* how the name of its library starts */
	const char *name;
	const char *remedy;
} known_pools[] = {
	{ "libarrow.so", "Arrow", " ARROW_DEFAULT_MEMORY_POOL=system shows Arrow's blocks." },
	{ "_polars_runtime", "polars", "" },
	{ "polars.abi3.so", "polars", "" },
};

struct search {
	bool is_loaded[G_N_ELEMENTS(known_pools)];
	struct cpu_budget budget;
};

struct touches {
	uint64_t bytes;
	uint64_t beside_malloc_bytes; /* in processes where they cannot be malloc's own */
};

static struct search *search_of(struct context *context)
{
	static const struct state_type type = { .size = sizeof(struct search) };
	return states_get(&context->states, &type);
}

static struct touches *touches_of(struct context *context)
{
	static const struct state_type type = { sizeof(struct touches), NULL, AT_ROTATION };
	return states_get(&context->states, &type);
}

static int64_t *risen_at_search(struct process *process)
{
	static const struct state_type type = { sizeof(int64_t), NULL, AT_ROTATION };
	return states_get(&process->states, &type);
}

void pools_add_touched(struct process *process, uint64_t bytes)
{
	struct touches *touches = touches_of(process->context);
	touches->bytes += bytes;
	const struct runtime *runtime = &process->runtime;
	bool knows_malloc = preloaded_process(process)->is_heard ||
			    (runtime->libc.is_glibc && !runtime->has_own_malloc &&
			     !runtime->interpreter->version->free_threaded);
	touches->beside_malloc_bytes += knows_malloc ? bytes : 0;
}

static void search_process(struct process *process, struct search *search)
{
	g_autoptr(GArray) mappings = process->context->host->mappings(process->pid);
	for (guint i = 0; i < mappings->len; i++) {
		const char *slash = strrchr(g_array_index(mappings, struct mapping, i).path, '/');
		for (size_t pool = 0; slash && pool < G_N_ELEMENTS(known_pools); pool++)
			search->is_loaded[pool] |=
				g_str_has_prefix(slash + 1, known_pools[pool].file);
	}
}

static int64_t step(struct context *context, GHashTable *processes)
{
	struct search *search = search_of(context);
	int64_t time_ns = context_now_ns(context);
	FOR_EACH_PROCESS(process, processes)
	{
		if (!context->has_memory ||
		    time_ns < cpu_budget_due_ns(search->budget, search_share))
			break;
		int64_t risen_bytes = resident_history(process).risen_bytes;
		if (!process_is_running(process) ||
		    risen_bytes - *risen_at_search(process) < SEARCH_STEP_BYTES)
			continue;
		int64_t start_ns = thread_cpu_ns();
		search_process(process, search);
		*risen_at_search(process) = risen_bytes;
		cpu_budget_spend(&search->budget, search_share, time_ns,
				 thread_cpu_ns() - start_ns);
	}
	return INT64_MAX;
}

static bool is_notable(const struct profile *profile, double mb)
{
	return mb >= MAX(NOTABLE_MB, NOTABLE_SHARE * profile->resident.peak_mb);
}

static void describe(struct context *context, struct profile *profile)
{
	const struct touches *touches = touches_of(context);
	g_autoptr(GString) names = g_string_new(NULL);
	g_autoptr(GString) remedies = g_string_new(NULL);
	for (size_t pool = 0; pool < G_N_ELEMENTS(known_pools); pool++) {
		if (!search_of(context)->is_loaded[pool] ||
		    strstr(names->str, known_pools[pool].name))
			continue;
		g_string_append_printf(names, "%s%s", names->len ? " or " : "",
				       known_pools[pool].name);
		g_string_append(remedies, known_pools[pool].remedy);
	}
	double unseen_mb = names->len ? (double)touches->bytes / BYTES_PER_MB +
						profile->unattributed.of[PEAK_MB]
				      : (double)touches->beside_malloc_bytes / BYTES_PER_MB;
	if (!is_notable(profile, unseen_mb))
		return;
	profile_add_note(
		profile, "%s has a pool of memory whose blocks cannot be seen. %s%s",
		names->len ? names->str : "A library",
		context->from_user_space
			? "That memory is on no line."
			: "A line gets the pages that it touches first, and holds them until the "
			  "pool gives them back, even if it has freed them and another reuses "
			  "them.",
		remedies->str);
}

const struct source pools_source = { .step = step, .describe = describe };
