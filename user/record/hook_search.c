#include "record/hook_search.h"

#include <stdlib.h>

#include "util/python_syntax.h"
#include "util/script_file.h"

/* Past these, the user has to pass --hook. */
#define MAX_FILES 1000
#define MAX_BYTES (16 << 20)
/* A larger argument that is not named .py is data. */
#define MAX_WRAPPER_BYTES (1 << 20)

#define STATEMENT "(?:^|[;:])[ \\t]*"

enum pattern {
	IMPORT,
	DECORATOR,
	OWN_DECORATOR,
	NAMED_SOURCE,
	PATTERNS,
};

static const char *const pattern_texts[PATTERNS] = {
	[IMPORT] = (STATEMENT "(?:from[ \\t]+([\\w.]+)[ \\t]+)?import[ \\t]*"
			      "(\\([^()]*+\\)|(?<=[ \\t])(?:[^;\\\\\\n]++|\\\\\\s+)*+)"),
	[DECORATOR] = "^[ \\t]*@[ \\t]*profile[ \\t\\r]*$",
	/* An indented one may be only a fallback, for when the builtin is missing. */
	[OWN_DECORATOR] = "^(?:(?:def|class)[ \\t]+profile\\b|profile[ \\t]*=|"
			  "from[ \\t][\\w. \\t]+import[ \\t]*(?:\\([^()]*|.*)\\bprofile\\b)",
	[NAMED_SOURCE] = "(?<![\\w./-])([\\w./-]++)(?<=\\.py)|-m[ \\t]+([\\w.]+)",
};

struct search {
	GRegex *patterns[PATTERNS];
	GPtrArray *roots;           /* the directories that modules are looked for in */
	GHashTable *seen, *modules; /* the paths found, and the names looked for */
	GQueue files;
	size_t bytes;
	bool found;
};

static bool add_file(struct search *search, const char *path)
{
	if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
		return false;
	char *whole = g_canonicalize_filename(path, NULL);
	if (g_hash_table_size(search->seen) < MAX_FILES &&
	    !g_hash_table_contains(search->seen, whole))
		g_queue_push_tail(&search->files, g_strdup(whole));
	g_hash_table_add(search->seen, whole);
	return true;
}

/* Adds the module and each package above it. Returns whether the module itself is there. */
static bool add_module_under(struct search *search, const char *root, const char *module)
{
	g_auto(GStrv) parts = g_strsplit(module, ".", -1);
	g_autoptr(GString) path = g_string_new(root);
	bool exists = false;
	for (char **part = parts; *part; part++) {
		g_string_append_printf(path, "/%s", *part);
		g_autofree char *package = g_strconcat(path->str, "/__init__.py", NULL);
		g_autofree char *plain = g_strconcat(path->str, ".py", NULL);
		exists = add_file(search, package) || add_file(search, plain);
	}
	return exists;
}

static bool add_module(struct search *search, const char *directory, const char *module)
{
	size_t dots = strspn(module, ".");
	if (dots) {
		g_autoptr(GString) root = g_string_new(directory);
		for (size_t i = 1; i < dots; i++)
			g_string_append(root, "/..");
		return add_module_under(search, root->str, module + dots);
	}
	if (!g_hash_table_add(search->modules, g_strdup(module)))
		return false;
	g_autofree char *top = g_strndup(module, strcspn(module, "."));
	search->found |= strcmp(top, "scalene") == 0 || strcmp(top, "scalene_bpf") == 0;
	for (guint i = 0; i < search->roots->len; i++)
		if (add_module_under(search, search->roots->pdata[i], module))
			return true;
	return false;
}

/* `names` is what follows "import". After "from", each may be a module too. */
static void add_imports(struct search *search, const char *directory, const char *from, char *names)
{
	g_auto(GStrv) parts = g_strsplit(g_strdelimit(names, "()\\\t\r\n", ' '), ",", -1);
	for (char **part = parts; *part; part++) {
		char *name = g_strstrip(*part);
		name[strcspn(name, " ")] = '\0';
		bool needs_dot = from[0] && !g_str_has_suffix(from, ".");
		g_autofree char *module = g_strconcat(from, needs_dot ? "." : "", name, NULL);
		add_module(search, directory, module);
	}
}

static void search_source(struct search *search, const char *directory, const char *text)
{
	GRegex **patterns = search->patterns;
	text += g_str_has_prefix(text, "\xef\xbb\xbf") ? 3 : 0;
	g_autofree char *code = python_bare_code(text);
	search->found |= g_regex_match(patterns[DECORATOR], code, 0, NULL) &&
			 !g_regex_match(patterns[OWN_DECORATOR], code, 0, NULL);

	g_autoptr(GMatchInfo) match = NULL;
	for (g_regex_match(patterns[IMPORT], code, 0, &match);
	     g_match_info_matches(match) && !search->found; g_match_info_next(match, NULL)) {
		g_autofree char *from = g_match_info_fetch(match, 1);
		g_autofree char *names = g_match_info_fetch(match, 2);
		add_imports(search, directory, from, names);
	}
}

static bool add_script(struct search *search, const char *path)
{
	g_autofree char *main_file = g_build_filename(path, "__main__.py", NULL);
	g_autofree char *real =
		realpath(g_file_test(path, G_FILE_TEST_IS_DIR) ? main_file : path, NULL);
	if (!real || !add_file(search, real))
		return false;
	g_ptr_array_insert(search->roots, 0, g_path_get_dirname(real));
	return true;
}

static bool add_main_module(struct search *search, const char *module)
{
	g_autofree char *main_module = g_strconcat(module, ".__main__", NULL);
	return add_module(search, ".", main_module) || add_module(search, ".", module);
}

/* For a shell's script or command, whose meaning we can only guess. */
static void add_named_sources(struct search *search, const char *text)
{
	g_autoptr(GMatchInfo) match = NULL;
	for (g_regex_match(search->patterns[NAMED_SOURCE], text, 0, &match);
	     g_match_info_matches(match); g_match_info_next(match, NULL)) {
		g_autofree char *script = g_match_info_fetch(match, 1);
		g_autofree char *module = g_match_info_fetch(match, 2);
		if (script[0])
			add_script(search, script);
		else
			add_main_module(search, module);
	}
}

/* Returns whether the word was the program itself, so that later ones are only its arguments. */
static bool add_word(struct search *search, const char *previous, const char *word)
{
	if (word[0] == '-')
		return word[1] == 'm' && word[2] && add_main_module(search, word + 2);
	if (strcmp(previous, "-m") == 0)
		return add_main_module(search, word);
	if (previous[0] == '-' && previous[1] != '-' && g_str_has_suffix(previous, "c")) {
		search_source(search, ".", word);
		add_named_sources(search, word);
		return false;
	}
	/* As in "pytest test_x.py::test_y" and "gunicorn app:server". */
	g_autofree char *name = g_strndup(word, strcspn(word, ":"));
	if (g_str_has_suffix(name, ".py") || g_file_test(word, G_FILE_TEST_IS_DIR))
		return add_script(search, word) || add_script(search, name);
	g_autoptr(GString) text = script_file_read(word, MAX_WRAPPER_BYTES);
	if (!text)
		return strchr(word, ':') && add_module(search, ".", name);
	if (!script_file_is_python(text) || g_str_has_suffix(word, ".sh"))
		add_named_sources(search, text->str);
	else if (strstr(previous, "python"))
		return add_script(search, word);
	else if (g_str_has_prefix(text->str, "#!"))
		add_script(search, word); /* it may be a tool such as pytest */
	return false;
}

static void add_roots(struct search *search)
{
	const char *search_path = getenv("PYTHONPATH");
	g_auto(GStrv) roots = g_strsplit(search_path ? search_path : "", ":", -1);
	g_ptr_array_add(search->roots, g_strdup("."));
	for (char **root = roots; *root; root++)
		if (**root)
			g_ptr_array_add(search->roots, g_strdup(*root));
}

bool hook_is_needed(char **command)
{
	g_autoptr(GPtrArray) roots = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) modules =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct search search = { .roots = roots, .seen = seen, .modules = modules };
	for (int i = 0; i < PATTERNS; i++)
		search.patterns[i] =
			g_regex_new(pattern_texts[i], G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
	add_roots(&search);

	/* A command that is installed, such as an entry point, is found as the shell would. */
	g_autofree char *program = g_find_program_in_path(command[0]);
	bool is_whole = add_word(&search, "", program ? program : command[0]);
	for (char **word = command + 1; *word && !is_whole; word++)
		is_whole = add_word(&search, word[-1], *word);

	while (search.files.length && !search.found && search.bytes < MAX_BYTES) {
		g_autofree char *path = g_queue_pop_head(&search.files);
		g_autofree char *directory = g_path_get_dirname(path);
		g_autoptr(GString) text = script_file_read(path, MAX_BYTES);
		search.bytes += text ? text->len : 0;
		if (text)
			search_source(&search, directory, text->str);
	}
	g_queue_clear_full(&search.files, g_free);
	for (int i = 0; i < PATTERNS; i++)
		g_regex_unref(search.patterns[i]);
	return search.found;
}
