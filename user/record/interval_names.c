#include "record/interval_names.h"

#include <limits.h>

#include "report/formats.h"

char *interval_name_next(struct interval_name *name, time_t start)
{
	char text[PATH_MAX];
	struct tm local;
	size_t length = strftime(text, sizeof(text), name->pattern, localtime_r(&start, &local));
	const struct format *format = length ? format_for(text) : NULL;
	if (!format)
		return NULL;
	name->uses = g_strcmp0(text, name->latest) == 0 ? name->uses + 1 : 1;
	g_free(name->latest);
	name->latest = g_strdup(text);
	if (name->uses == 1)
		return g_strdup(text);
	/* "_" sorts after ".", so a listing keeps the intervals in order. */
	int stem = (int)(length - strlen(format->ending));
	return g_strdup_printf("%.*s_%03u%s", stem, text, name->uses, text + stem);
}
