#include "target/elf/compiled_names.h"

#define DIGITS "0123456789"

/* Returns what follows the prefix, or NULL. */
static const char *after(const char *text, const char *prefix)
{
	return g_str_has_prefix(text, prefix) ? text + strlen(prefix) : NULL;
}

static void replace_end(GString *name, const char *end, const char *replacement)
{
	if (g_str_has_suffix(name->str, end))
		g_string_append(g_string_truncate(name, name->len - strlen(end)), replacement);
}

/* mypyc writes "___" for a dot, and "___3_" for three underscores. */
static char *mypyc_name(const char *mangled)
{
	g_autoptr(GString) name = g_string_new(NULL);
	for (const char *at = mangled, *rest = NULL; *at; at = rest) {
		if ((rest = after(at, "___3_"))) {
			g_string_append(name, "___");
		} else if (at > mangled && (rest = after(at, "___")) && *rest) {
			g_string_append_c(name, '.');
		} else {
			g_string_append_c(name, *at);
			rest = at + 1;
		}
	}
	/* A method's adapter for a base class: "visit__Base_glue". */
	const char *glue = g_str_has_suffix(name->str, "_glue") ? g_strrstr(name->str, "__") : NULL;
	if (glue && glue > name->str)
		g_string_truncate(name, (gsize)(glue - name->str));
	replace_end(name, "__top_level__", "<module>");
	replace_end(name, "_gen.__mypyc_generator_helper__", "");
	replace_end(name, "_obj.__call__", "");
	bool is_helper = strstr(name->str, "__mypyc_") && !strstr(name->str, "__mypyc_lambda");
	return is_helper || !name->len ? NULL : g_strdup(name->str);
}

enum counter {
	NEVER,
	UNLESS_FIRST,
	ALWAYS,
};

/* Cython writes each scope as "LENGTHname_". A def then has a counter, which looks the same. */
static char *cython_name(const char *mangled, enum counter counter)
{
	g_autoptr(GString) name = g_string_new(NULL);
	const char *at = mangled;
	for (size_t digits = 0; (digits = strspn(at, DIGITS));) {
		const char *scope = at + digits;
		uint64_t length = g_ascii_strtoull(at, NULL, 10);
		if (!length || length >= strlen(scope) || scope[length] != '_' ||
		    !scope[length + 1] ||
		    (counter == ALWAYS && !g_ascii_isdigit(scope[length + 1])))
			break;
		g_string_append_c(g_string_append_len(name, scope, (gssize)length), '.');
		at = scope + length + 1;
	}
	at += counter == NEVER ? 0 : strspn(at, DIGITS);
	return name->len && *at ? g_strconcat(name->str, at, NULL) : NULL;
}

char *compiled_name(const char *symbol)
{
	static const struct {
		const char *prefix;
		enum counter counter;
	} cython_kinds[] = {
		{ "__pyx_f_", NEVER },
		{ "__pyx_pf_", UNLESS_FIRST },
		{ "__pyx_pw_", ALWAYS },
		{ "__pyx_gb_", ALWAYS },
	};
	/* The C compiler's copies and parts end in ".cold", "._omp_fn.0" and the like. */
	g_autofree char *whole = g_strndup(symbol, strcspn(symbol, "."));
	const char *rest = NULL;
	if ((rest = after(whole, "CPyDef_")) || (rest = after(whole, "CPyPy_")))
		return mypyc_name(rest);
	const char *unfused = after(whole, "__pyx_fuse_") ? strstr(whole + 1, "__pyx_") : whole;
	for (size_t i = 0; unfused && i < G_N_ELEMENTS(cython_kinds); i++)
		if ((rest = after(unfused, cython_kinds[i].prefix)))
			return cython_name(rest, cython_kinds[i].counter);
	return NULL;
}
