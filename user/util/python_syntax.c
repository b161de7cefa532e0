#include "util/python_syntax.h"

static const char *opening_quote(const char *at)
{
	static const char *const quotes[] = { "\"\"\"", "'''", "\"", "'" };
	for (size_t i = 0; i < G_N_ELEMENTS(quotes); i++)
		if (strncmp(at, quotes[i], strlen(quotes[i])) == 0)
			return quotes[i];
	return NULL;
}

/* Returns how many bytes it took. */
static size_t scan_token(struct python_scanner *scanner, const char *at)
{
	if (*at == '\\' && at[1]) {
		scanner->backslash = at[1] == '\n' || at[1] == '\r';
		return 2;
	}
	if (*at == '"' || *at == '\'') {
		const char *quote = scanner->quote ? scanner->quote : opening_quote(at);
		if (strncmp(at, quote, strlen(quote)) != 0)
			return 1;
		scanner->quote = scanner->quote ? NULL : quote;
		return strlen(quote);
	}
	if (!scanner->quote && (*at == '(' || *at == '[' || *at == '{'))
		scanner->brackets++;
	else if (!scanner->quote && (*at == ')' || *at == ']' || *at == '}'))
		scanner->brackets -= scanner->brackets > 0;
	return 1;
}

/* What is in neither a string nor a comment is appended to `bare`, which may be NULL. */
static size_t scan(struct python_scanner *scanner, const char *line, GString *bare)
{
	const char *at = line;
	scanner->backslash = false;
	while (*at && (scanner->quote || *at != '#')) {
		bool was_in_string = scanner->quote;
		size_t length = scan_token(scanner, at);
		if (bare && !was_in_string && !scanner->quote)
			g_string_append_len(bare, at, (gssize)length);
		at += length;
	}
	bool was_left_open = scanner->quote && !scanner->quote[1] && !scanner->backslash;
	if (was_left_open)
		scanner->quote = NULL;
	if (bare && (*at || was_left_open))
		g_string_append_c(bare, '\n');
	return (size_t)(at - line);
}

size_t python_scan_line(struct python_scanner *scanner, const char *line)
{
	return scan(scanner, line, NULL);
}

bool python_statement_is_open(const struct python_scanner *scanner)
{
	return scanner->quote || scanner->brackets || scanner->backslash;
}

char *python_bare_code(const char *text)
{
	GString *bare = g_string_new(NULL);
	g_autoptr(GString) line = g_string_new(NULL);
	struct python_scanner scanner = { 0 };
	while (*text) {
		size_t length = strcspn(text, "\r\n");
		g_string_append_len(g_string_truncate(line, 0), text, (gssize)length);
		scan(&scanner, g_string_append_c(line, '\n')->str, bare);
		text += length;
		text += text[0] == '\r' && text[1] == '\n' ? 2 : text[0] != '\0';
	}
	return g_string_free(bare, FALSE);
}

size_t python_indentation(const char *line)
{
	return strspn(line, " \t\f");
}

/* Returns what follows the word and any spaces, or NULL if the code begins otherwise. */
static const char *after_word(const char *code, const char *word)
{
	size_t length = strlen(word);
	if (strncmp(code, word, length) != 0)
		return NULL;
	guchar next = (guchar)code[length];
	if (g_ascii_isalnum(next) || next == '_' || next >= 0x80)
		return NULL;
	return code + length + python_indentation(code + length);
}

enum python_header python_header(const char *line, const char **rest)
{
	static const struct {
		const char *word;
		enum python_header header;
		bool has_name;
	} keywords[] = {
		{ "for", HEADER_LOOP, false },   { "while", HEADER_LOOP, false },
		{ "else", HEADER_ELSE, false },  { "def", HEADER_FUNCTION, true },
		{ "class", HEADER_CLASS, true }, { "type", HEADER_TYPE_ALIAS, true },
	};
	const char *code = line + python_indentation(line);
	const char *after_async = after_word(code, "async");
	for (size_t i = 0; i < G_N_ELEMENTS(keywords); i++) {
		const char *after = after_word(after_async ? after_async : code, keywords[i].word);
		if (!after ||
		    (keywords[i].has_name && g_ascii_ispunct(*after) && !strchr("_\\", *after)))
			continue;
		if (rest)
			*rest = after;
		return keywords[i].header;
	}
	return HEADER_NONE;
}
