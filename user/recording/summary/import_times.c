#include "recording/summary/import_times.h"

#include "recording/imports.h"

static bool is_importlib(const struct location *location)
{
	return strstr(location->function->file->path, "importlib._bootstrap") != NULL;
}

bool stack_is_importing(const struct recorded_stack *stack)
{
	for (guint i = 0; stack->line && i < stack->depth; i++) {
		const struct location *location = stack->locations[i];
		if (location->function->file == stack->line->file &&
		    location->line == stack->line->line)
			break;
		if (is_importlib(location))
			return true;
	}
	return false;
}

/* A module's body that importlib runs is being imported. The first such frame has the time to
 * itself. */
static void add_from_stack(GHashTable *imports, const struct tally *tally)
{
	const struct recorded_stack *stack = tally->stack;
	double seconds = figures_cpu_sec(&tally->figures) + tally->figures.of[WAIT_SEC];
	bool innermost = true;
	/* Time inferred from other threads passes alongside the importer's own. */
	for (guint i = 0; !tally->figures.of[INFERRED_SEC] && seconds > 0 && i + 1 < stack->depth;
	     i++) {
		const char *module = stack->locations[i]->function->module;
		if (module && is_importlib(stack->locations[i + 1])) {
			imports_add(imports, module, seconds, innermost ? seconds : 0);
			innermost = false;
		}
	}
}

static int slowest_first(const void *left, const void *right)
{
	const struct import *a = left;
	const struct import *b = right;
	double lead = b->total_sec - a->total_sec;
	return lead != 0 ? COMPARE(lead, 0) : strcmp(a->module, b->module);
}

void import_times_add(const struct recorded_sums *sums, struct profile *profile)
{
	g_autoptr(GHashTable) from_stacks = imports_create();
	GHashTable *imports = sums->probed_imports;
	if (g_strcmp0(profile->trust.import_source, "usdt") != 0) {
		imports = from_stacks;
		for (guint i = 0; i < sums->tallies->len; i++)
			add_from_stack(imports, sums->tallies->pdata[i]);
	}
	GHashTableIter iterator;
	const struct import *found = NULL;
	g_hash_table_iter_init(&iterator, imports);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&found)) {
		struct import import = { g_strdup(found->module), figure_round(found->total_sec),
					 figure_round(found->self_sec) };
		g_array_append_val(profile->imports, import);
	}
	g_array_sort(profile->imports, slowest_first);
}
