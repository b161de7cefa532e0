#include "profile/file_names.h"

#include "profile/packages.h"

/* Of a name. They bound the work for a path with very many. */
#define MAX_COMPONENTS 12
/* A file that lies deeper than this below another is not taken for a part of the same program. */
#define MAX_PACKAGE_DEPTH 5

struct file_names {
	GHashTable *roots;   /* a set of the directories that the program's modules start from */
	GHashTable *endings; /* each ending of a path -> that path, or `several` */
};

static const char several[] = "";

/* Returns the ending of `path` that has one more component, or the whole of it. */
static const char *lengthened(const char *path, const char *ending)
{
	const char *slash = ending > path ? memrchr(path, '/', (size_t)(ending - path - 1)) : NULL;
	return slash && slash > path ? slash + 1 : path;
}

/* The least that names a module: a package's own files take their directory along. */
static const char *module_ending(const char *path)
{
	const char *slash = strrchr(path, '/');
	const char *base = slash ? slash + 1 : path;
	return g_str_has_prefix(base, "__init__.") || g_str_has_prefix(base, "__main__.")
		       ? lengthened(path, base)
		       : base;
}

struct file_names *file_names_create(const struct profile *profile)
{
	struct file_names *names = g_new(struct file_names, 1);
	names->roots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	names->endings = g_hash_table_new(g_str_hash, g_str_equal);
	for (guint i = 0; i < profile->files->len; i++) {
		const char *path = ((const struct source_file *)profile->files->pdata[i])->path;
		const char *ending = module_ending(path);
		if (!path_in_library(path))
			g_hash_table_add(names->roots, g_strndup(path, (size_t)(ending - path)));
		for (int count = 0; ending > path && count < MAX_COMPONENTS; count++) {
			bool is_taken = g_hash_table_contains(names->endings, ending);
			g_hash_table_insert(names->endings, (void *)ending,
					    (void *)(is_taken ? several : path));
			ending = lengthened(path, ending);
		}
	}
	return names;
}

void file_names_clear(struct file_names **names)
{
	g_hash_table_unref((*names)->roots);
	g_hash_table_unref((*names)->endings);
	g_clear_pointer(names, g_free);
}

static const char *below_outermost_root(const struct file_names *names, const char *path)
{
	const char *name = module_ending(path);
	const char *ending = name;
	for (int depth = 0; ending > path && depth <= MAX_PACKAGE_DEPTH; depth++) {
		g_autofree char *directory = g_strndup(path, (size_t)(ending - path));
		if (g_hash_table_contains(names->roots, directory))
			name = ending;
		ending = lengthened(path, ending);
	}
	return name;
}

const char *file_name(const struct file_names *names, const char *path)
{
	const char *name = path_in_library(path);
	if (!name)
		name = below_outermost_root(names, path);
	if (!name[0])
		return path;
	for (int count = 0; name > path && count < MAX_COMPONENTS / 2; count++) {
		const char *owner = g_hash_table_lookup(names->endings, name);
		if (!owner || strcmp(owner, path) == 0)
			return name;
		name = lengthened(path, name);
	}
	return path;
}
