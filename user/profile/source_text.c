#include "profile/source_text.h"

#include "profile/profile.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define MAX_DECLARATION_BYTES 1024

/* Returns the encoding that the first two lines declare (PEP 263), or NULL. */
static char *declared_encoding(const GString *bytes)
{
	static GRegex *declaration;
	if (!declaration)
		declaration = g_regex_new("\\A(?:[^\\n]*\\n)??[ \\t\\f]*#[^\\n]*?coding[:=][ \\t]*"
					  "([-\\w.]+)",
					  G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	if (!g_regex_match_full(declaration, bytes->str,
				(gssize)MIN(bytes->len, MAX_DECLARATION_BYTES), 0, 0, &match, NULL))
		return NULL;
	char *name = g_strdelimit(g_match_info_fetch(match, 1), "_", '-');
	if (g_ascii_strncasecmp(name, "latin-", strlen("latin-")) == 0)
		memmove(name + strlen("latin"), name + strlen("latin-"),
			strlen(name) - strlen("latin"));
	return name;
}

static char *to_utf8(const GString *bytes)
{
	if (!g_utf8_validate(bytes->str, (gssize)bytes->len, NULL)) {
		g_autofree char *encoding = declared_encoding(bytes);
		g_autofree char *converted =
			encoding ? g_convert(bytes->str, (gssize)bytes->len, "UTF-8", encoding,
					     NULL, NULL, NULL)
				 : NULL;
		if (converted)
			return g_utf8_make_valid(converted, -1);
	}
	return g_utf8_make_valid(bytes->str, (gssize)bytes->len);
}

void source_text_split(const GString *bytes, GPtrArray *lines)
{
	g_autofree char *text = to_utf8(bytes);
	const char *at = text + (g_str_has_prefix(text, BYTE_ORDER_MARK) ? 3 : 0);
	while (*at && lines->len < MAX_SOURCE_LINES) {
		size_t length = strcspn(at, "\r\n");
		char *line = g_malloc(length + 2);
		memcpy(line, at, length);
		memcpy(line + length, "\n", 2);
		g_ptr_array_add(lines, line);
		at += length;
		at += at[0] == '\r' && at[1] == '\n' ? 2 : at[0] != '\0';
	}
}
