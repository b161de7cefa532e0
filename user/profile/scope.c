#include "profile/scope.h"

/* Matches lib/python3.12/, lib64/python3.14t/ and lib/python312.zip/. */
static bool is_standard_library(const char *path)
{
	static const char *const homes[] = { "/lib/python3", "/lib64/python3" };
	for (size_t i = 0; i < G_N_ELEMENTS(homes); i++) {
		for (const char *at = path; (at = strstr(at, homes[i]));) {
			at += strlen(homes[i]);
			size_t version = strspn(at, ".0123456789t");
			if (version &&
			    (at[version] == '/' || g_str_has_prefix(at + version, "zip/")))
				return true;
		}
	}
	return false;
}

static bool is_installed(const char *path)
{
	return strstr(path, "/site-packages/") || strstr(path, "/dist-packages/") ||
	       is_standard_library(path);
}

/* Our package, whose modules all begin with "_", and the launch hook. */
static bool is_ours(const char *path)
{
	return strstr(path, "/scalene_bpf/_") || strstr(path, "/" HOOK_DIRECTORY_PREFIX);
}

static bool is_launcher(const char *path, const char *launchers)
{
	g_autofree char *directory = g_path_get_dirname(path);
	return g_strcmp0(directory, launchers) == 0 && !g_str_has_suffix(path, ".py");
}

/* "run" matches run, Job.run and what is defined inside them. */
static bool names_function(const char *wanted, const char *qualified)
{
	size_t length = strlen(wanted);
	for (const char *at = qualified; length && (at = strstr(at, wanted)); at++)
		if ((at == qualified || at[-1] == '.') && (!at[length] || at[length] == '.'))
			return true;
	/* Before 3.11 a code object does not know its class. */
	const char *last = strrchr(wanted, '.');
	return last && strcmp(last + 1, qualified) == 0;
}

static bool matches_any(const GPtrArray *patterns, const char *path, const char *function)
{
	for (guint i = 0; patterns && i < patterns->len; i++) {
		const char *pattern = patterns->pdata[i];
		const char *colon = strrchr(pattern, ':');
		g_autofree char *file =
			colon ? g_strndup(pattern, (size_t)(colon - pattern)) : NULL;
		if (strstr(path, pattern) ||
		    (file && strstr(path, file) && names_function(colon + 1, function)))
			return true;
	}
	return false;
}

static bool is_chosen(const GPtrArray *chosen, const char *path, const char *function)
{
	size_t length = strlen(path);
	for (guint i = 0; i < chosen->len; i++) {
		const char *name = chosen->pdata[i];
		if (strncmp(name, path, length) != 0 || name[length] != ':')
			continue;
		const char *wanted = name + length + 1;
		const char *rest =
			g_str_has_prefix(function, wanted) ? function + strlen(wanted) : NULL;
		if (rest && (!rest[0] || rest[0] == '.'))
			return true;
	}
	return false;
}

void scope_choose(struct scope *scope, const char *name)
{
	if (!scope->chosen)
		scope->chosen = g_ptr_array_new_with_free_func(g_free);
	if (!g_ptr_array_find_with_equal_func(scope->chosen, name, g_str_equal, NULL))
		g_ptr_array_add(scope->chosen, g_strdup(name));
}

static bool is_under(const char *path, const char *root)
{
	/* Packages installed below the program, as in a virtualenv, are still not the program. */
	g_autofree char *directory = g_build_filename(root, "/", NULL);
	return strcmp(path, root) == 0 || (g_str_has_prefix(path, directory) &&
					   (is_installed(directory) || !is_installed(path)));
}

enum standing scope_judge(const struct scope *scope, const char *path, const char *function,
			  const char *launchers)
{
	if (is_ours(path) || (scope->chosen && !is_chosen(scope->chosen, path, function)) ||
	    matches_any(scope->exclude, path, function) ||
	    (scope->only && !matches_any(scope->only, path, function)))
		return EXCLUDED;
	if (path[0] == '<')
		return FILELESS;
	if (scope->everything || scope->chosen)
		return IN_SCOPE;
	if (scope->program_path)
		return is_under(path, scope->program_path) ? IN_SCOPE : LIBRARY;
	return is_installed(path) || is_launcher(path, launchers) ? LIBRARY : IN_SCOPE;
}

bool scope_is_chosen(const struct scope *scope)
{
	return scope->program_path || scope->only || scope->chosen;
}
