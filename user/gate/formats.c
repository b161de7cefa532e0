#include "gate/formats.h"

static const struct {
	const char *name, *ending;
	verdict_writer *write;
} formats[] = {
	{ "text", ".txt", verdict_write_text },        { "json", ".json", verdict_write_json },
	{ "markdown", ".md", verdict_write_markdown }, { "junit", ".xml", verdict_write_junit },
	{ "github", NULL, verdict_write_github },      { "html", ".html", verdict_write_page },
};

verdict_writer *verdict_writer_named(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		if (g_ascii_strcasecmp(name, formats[i].name) == 0)
			return formats[i].write;
	return NULL;
}

verdict_writer *verdict_writer_for(const char *path)
{
	g_autofree char *lower = g_ascii_strdown(path, -1);
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		if (formats[i].ending && g_str_has_suffix(lower, formats[i].ending))
			return formats[i].write;
	return NULL;
}
