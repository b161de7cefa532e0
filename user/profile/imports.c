#include "profile/imports.h"

#include "profile/summarize.h"

#define MAX_PACKAGE_DEPTH 32

static void import_destroy(void *import)
{
	g_free(((struct import *)import)->module);
	g_free(import);
}

GHashTable *imports_create(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, import_destroy);
}

void imports_add(GHashTable *imports, const char *module, double total_sec, double self_sec)
{
	struct import *import = g_hash_table_lookup(imports, module);
	if (!import) {
		if (g_hash_table_size(imports) >= MAX_IMPORTS)
			return;
		import = g_new0(struct import, 1);
		import->module = g_strdup(module);
		g_hash_table_insert(imports, import->module, import);
	}
	import->total_sec += MAX(total_sec, 0);
	import->self_sec += CLAMP(self_sec, 0, MAX(total_sec, 0));
}

char *imports_module_name(const struct filesystem *filesystem, const char *path)
{
	if (g_str_has_prefix(path, "<frozen "))
		return g_utf8_make_valid(path + strlen("<frozen "),
					 (gssize)strcspn(path + strlen("<frozen "), ">"));
	g_autofree char *stem =
		g_strndup(path, strlen(path) - (g_str_has_suffix(path, ".py") ? 3 : 0));
	if (g_str_has_suffix(stem, "/__init__"))
		*strrchr(stem, '/') = '\0';

	char *slash = strrchr(stem, '/');
	for (int depth = 0; slash && slash > stem && depth < MAX_PACKAGE_DEPTH; depth++) {
		g_autofree char *marker =
			g_strdup_printf("%.*s/__init__.py", (int)(slash - stem), stem);
		if (!filesystem_has(filesystem, marker))
			break;
		*slash = '.';
		slash = strrchr(stem, '/');
	}
	return g_utf8_make_valid(slash ? slash + 1 : stem, -1);
}

static bool is_importlib(const struct location *location)
{
	return strstr(location->function->file->path, "importlib._bootstrap") != NULL;
}

bool imports_under_charged_line(const struct recorded_stack *stack)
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

void imports_summarize(const struct recording *recording, struct profile *profile)
{
	g_autoptr(GHashTable) from_stacks = imports_create();
	GHashTable *imports = recording->probed_imports;
	if (g_strcmp0(profile->trust.import_source, "usdt") != 0) {
		imports = from_stacks;
		for (guint i = 0; i < recording->tallies->len; i++)
			add_from_stack(imports, recording->tallies->pdata[i]);
	}
	GHashTableIter iterator;
	const struct import *found = NULL;
	g_hash_table_iter_init(&iterator, imports);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&found)) {
		struct import import = { g_strdup(found->module), summary_round(found->total_sec),
					 summary_round(found->self_sec) };
		g_array_append_val(profile->imports, import);
	}
	g_array_sort(profile->imports, slowest_first);
}
