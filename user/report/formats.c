#include "report/formats.h"

#include "profile/json.h"
#include "report/html.h"
#include "report/text.h"

static void write_json(const struct profile *profile, const struct report_style *style, FILE *out)
{
	profile_write_json(profile, out);
}

/* Endings are reserved here too, so that one never changes its meaning. */
static const struct format formats[] = {
	{ ".speedscope.json", NULL },
	{ ".json", write_json },
	{ ".txt", text_report_write },
	{ ".html", html_report_write },
};

const struct format *format_for(const char *path)
{
	g_autofree char *lower = g_ascii_strdown(path, -1);
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		if (g_str_has_suffix(lower, formats[i].ending))
			return formats[i].write ? &formats[i] : NULL;
	return NULL;
}

char *format_endings(void)
{
	GString *list = g_string_new(NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		if (formats[i].write)
			g_string_append_printf(list, "%s%s", list->len ? " or " : "",
					       formats[i].ending);
	return g_string_free(list, FALSE);
}
