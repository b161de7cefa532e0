#include "capture/sources/operation_names.h"

/* A client chooses the method, and could otherwise put any text in a profile. */
static const char *const known_methods[] = { "GET",    "HEAD",  "POST",    "PUT",
					     "DELETE", "PATCH", "OPTIONS", "CONNECT",
					     "TRACE",  "QUERY", NULL };

/* The last two are the method and the route. Any before them are the paths of mounts. */
static char *endpoint_name(char **texts, guint count)
{
	const char *method = texts[count - 2];
	const char *route = texts[count - 1];
	GString *name = g_string_new(g_strv_contains(known_methods, method) ? method : "OTHER");
	g_string_append_c(name, ' ');
	for (guint i = 0; i < count - 2; i++)
		g_string_append(name, texts[i]);
	/* Django's routes have no slash before them, and may be regular expressions. */
	if (route[0] != '/' && route[0] != '^')
		g_string_append_c(name, '/');
	return g_string_free(g_string_append(name, route), FALSE);
}

struct recorded_operation *operation_named(struct recorded_operations *operations,
					   const struct operation_pieces *pieces)
{
	static const enum operation_kind kinds[DISPATCH_KINDS] = {
		[DISPATCH_HTTP] = OPERATION_HTTP,
		[DISPATCH_TASK] = OPERATION_TASK,
		[DISPATCH_TEST] = OPERATION_TEST,
	};
	guint count = g_strv_length(pieces->texts);
	if (count < (pieces->kind == DISPATCH_HTTP ? 2 : 1))
		return NULL;
	g_autofree char *name = pieces->kind == DISPATCH_HTTP ? endpoint_name(pieces->texts, count)
							      : g_strjoinv(".", pieces->texts);
	return recorded_operation_of(operations, kinds[pieces->kind], name);
}
