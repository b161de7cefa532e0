#include "recording/scope.h"

#include "profile/packages.h"

/* The scope is widened if it has less than this share, and there is something else to show. */
#define WIDEN_BELOW_SHARE 0.05
#define WIDEN_FROM_SEC 0.1
#define MISSED_NOTE                                                                                \
	"Nearly all of the time was outside the chosen scope. Check --program-path and "           \
	"--profile-only."
#define WIDENED_NOTE                                                                               \
	"Nearly all of the time was outside the program's own files, so the scope was widened to " \
	"libraries."

/* A frozen program, such as PyInstaller's, names its files from the top of the module path. */
static bool is_frozen_standard_library(const char *path)
{
	static const char modules[] = ""
#define STANDARD_MODULES(names) names
#include "recording/python_names.def"
		;
	if (path[0] == '/')
		return false;
	g_autofree char *word = g_strdup_printf(" %.*s ", (int)strcspn(path, "/."), path);
	return (word[1] != ' ' && strstr(modules, word)) || g_str_has_prefix(path, "pyimod0") ||
	       g_str_has_prefix(path, "pyiboot0") || g_str_has_prefix(path, "pyi_rth_") ||
	       g_str_has_prefix(path, "PyInstaller/");
}

static bool is_installed(const char *path)
{
	return path_in_library(path) || is_frozen_standard_library(path);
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

/*
 * Whether a pattern that matches has the whole name of the file's package, as "fastapi" and
 * "fastapi/encoders.py" do. "app" or a project's directory would take in packages by accident.
 */
static bool names_package(const GPtrArray *patterns, const char *path, const char *function)
{
	const char *name = path_in_site_packages(path);
	const char *end = name ? name + strcspn(name, "/.") : NULL;
	for (guint i = 0; name && patterns && i < patterns->len; i++) {
		const char *pattern = patterns->pdata[i];
		const char *colon = strrchr(pattern, ':');
		g_autofree char *file = colon && names_function(colon + 1, function)
						? g_strndup(pattern, (size_t)(colon - pattern))
						: g_strdup(pattern);
		for (const char *at = path; (at = strstr(at, file)) && at <= name; at++)
			if (at + strlen(file) >= end)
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

enum standing scope_judge_linked(const struct scope *scope, const char *path, const char *real_path,
				 const char *function, const char *launchers)
{
	if (is_ours(path) || (scope->chosen && !is_chosen(scope->chosen, path, function)) ||
	    matches_any(scope->exclude, path, function) ||
	    matches_any(scope->exclude, real_path, function) ||
	    (scope->only && !matches_any(scope->only, path, function) &&
	     !matches_any(scope->only, real_path, function)))
		return EXCLUDED;
	if (path[0] == '<')
		return FILELESS;
	if (scope->everything || scope->chosen)
		return IN_SCOPE;
	if (scope->program_alias && is_under(path, scope->program_alias))
		return IN_SCOPE;
	const char *root = scope->program_path;
	if (root)
		return is_under(path, root) || is_under(real_path, root) ? IN_SCOPE : LIBRARY;
	if (names_package(scope->only, path, function) ||
	    names_package(scope->only, real_path, function))
		return IN_SCOPE;
	return is_installed(path) || is_installed(real_path) || is_launcher(path, launchers)
		       ? LIBRARY
		       : IN_SCOPE;
}

enum standing scope_judge(const struct scope *scope, const char *path, const char *function,
			  const char *launchers)
{
	return scope_judge_linked(scope, path, path, function, launchers);
}

static bool has_name(GPtrArray *names, const char *name)
{
	return g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL);
}

enum standing scope_fit(const struct scope *scope, const struct installed_program *program,
			const char *path, enum standing standing)
{
	if (!program || scope->everything || scope->program_path)
		return standing;
	if (standing == IN_SCOPE && !scope->only && has_name(program->launchers, path))
		return LIBRARY;
	if (standing != LIBRARY || !path_in_site_packages(path))
		return standing;
	g_autofree char *package = package_of(path);
	return has_name(program->packages, package) ? INSTALLED_PROGRAM : LIBRARY;
}

bool scope_widens(const struct scope *scope, struct scope_shares shares, struct profile *profile)
{
	if (shares.beyond_sec < WIDEN_FROM_SEC ||
	    shares.inside_sec >= WIDEN_BELOW_SHARE * (shares.inside_sec + shares.beyond_sec))
		return false;
	if (scope->program_path || scope->only) {
		profile_add_note(profile, MISSED_NOTE);
		return false;
	}
	/* A server is mostly idle or in its framework, and that is no reason to show its lines. */
	if (profile->installed.is_hosted &&
	    (shares.inside_sec > 0 || profile->installed.packages->len))
		return false;
	profile_add_note(profile, WIDENED_NOTE);
	return true;
}

void scope_remove_notes(struct profile *profile)
{
	static const char *const ours[] = { MARKED_NOTE, MISSED_NOTE, WIDENED_NOTE, NULL };
	for (guint i = profile->trust.notes->len; i-- > 0;)
		if (g_strv_contains(ours, profile->trust.notes->pdata[i]))
			g_ptr_array_remove_index(profile->trust.notes, i);
}
