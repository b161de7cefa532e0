#include "report/formats.h"

#include "profile/json/write.h"
#include "report/page/html.h"
#include "report/stacks/folded.h"
#include "report/stacks/pprof.h"
#include "report/stacks/speedscope.h"
#include "report/text/callers.h"
#include "report/text/text.h"

static void write_json(const struct profile *profile, const struct report_style *style, FILE *out)
{
	profile_write_json(profile, out);
}

static void write_compact(const struct profile *profile, const struct report_style *style,
			  FILE *out)
{
	profile_write_compact(profile, out);
}

static void write_text(const struct profile *profile, const struct report_style *style, FILE *out)
{
	(style->callers.file ? callers_write : text_report_write)(profile, style, out);
}

/* The first ending that fits wins. */
static const struct format formats[] = {
	{ ".speedscope.json", speedscope_write },
	{ ".json", write_json },
	{ ".sbpf", write_compact },
	{ ".txt", write_text },
	{ ".html", html_report_write },
	{ ".folded", folded_write },
	{ ".pb.gz", pprof_write },
};

const struct format *format_for(const char *path)
{
	g_autofree char *lower = g_ascii_strdown(path, -1);
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		if (g_str_has_suffix(lower, formats[i].ending))
			return &formats[i];
	return NULL;
}

char *format_endings(void)
{
	GString *list = g_string_new(NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		g_string_append_printf(list, "%s%s", list->len ? ", " : "", formats[i].ending);
	return g_string_free(list, FALSE);
}
