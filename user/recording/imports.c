#include "recording/imports.h"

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
