#include "recording/source_text.h"

#include "profile/profile.h"
#include "util/python_syntax.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define MAX_DECLARATION_BYTES 1024
#define MAX_DECORATOR_LINES 2000

static const struct codec {
	const char *names; /* between spaces, in lower case and with no punctuation */
	const char *iconv_name;
	const char *upper_half;
} codecs[] = {
#define CODEC(...) { __VA_ARGS__ },
#include "recording/python_names.def"
};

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
	return g_match_info_fetch(match, 1);
}

static const struct codec *codec_named(const char *name)
{
	g_autoptr(GString) word = g_string_new(" ");
	for (; *name; name++)
		if (g_ascii_isalnum(*name))
			g_string_append_c(word, g_ascii_tolower(*name));
	g_string_append_c(word, ' ');
	for (size_t i = 0; i < G_N_ELEMENTS(codecs); i++)
		if (strstr(codecs[i].names, word->str))
			return &codecs[i];
	return NULL;
}

/* NULL for UTF-8. Python lets Emacs add to some names, as in "latin-1-unix". */
static const struct codec *declared_codec(const GString *bytes)
{
	g_autofree char *name = declared_encoding(bytes);
	const struct codec *codec = name ? codec_named(name) : NULL;
	char *dash = name && !codec ? strrchr(name, '-') : NULL;
	if (!dash)
		return codec;
	*dash = '\0';
	return codec_named(name);
}

static char *decode_by_table(const GString *bytes, const char *upper_half)
{
	GString *text = g_string_sized_new(bytes->len);
	for (size_t i = 0; i < bytes->len; i++) {
		size_t byte = (guchar)bytes->str[i];
		gunichar character = byte < 128 ? (gunichar)byte : 0;
		for (size_t digit = 0; byte >= 128 && digit < 4; digit++)
			character = character << 4 | (gunichar)g_ascii_xdigit_value(
							     upper_half[4 * (byte - 128) + digit]);
		g_string_append_unichar(text, character ? character : 0xfffd);
	}
	return g_string_free(text, FALSE);
}

static char *to_utf8(const GString *bytes, bool *is_exact)
{
	const struct codec *codec = declared_codec(bytes);
	*is_exact = true;
	if (codec && codec->upper_half)
		return decode_by_table(bytes, codec->upper_half);
	size_t size = 0;
	g_autofree char *converted = codec ? g_convert(bytes->str, (gssize)bytes->len, "UTF-8",
						       codec->iconv_name, NULL, &size, NULL)
					   : NULL;
	if (converted)
		return g_utf8_make_valid(converted, (gssize)size);
	*is_exact = g_utf8_validate(bytes->str, (gssize)bytes->len, NULL);
	return g_utf8_make_valid(bytes->str, (gssize)bytes->len);
}

bool source_text_split(const GString *bytes, GPtrArray *lines)
{
	bool is_exact = false;
	g_autofree char *text = to_utf8(bytes, &is_exact);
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
	return is_exact;
}

static const char *code_of(const GPtrArray *lines, uint32_t line)
{
	const char *text = lines->pdata[line - 1];
	return text + python_indentation(text);
}

static bool is_in_word(char letter)
{
	return g_ascii_isalnum(letter) || letter == '_';
}

static bool has_word(const char *code, const char *word)
{
	for (const char *at = code; *word && (at = strstr(at, word)); at++)
		if ((at == code || !is_in_word(at[-1])) && !is_in_word(at[strlen(word)]))
			return true;
	return false;
}

static bool is_definition(const char *code)
{
	enum python_header header = python_header(code, NULL);
	return header == HEADER_FUNCTION || header == HEADER_CLASS || header == HEADER_TYPE_ALIAS;
}

/* Python normalises names that are not ASCII, so the text may spell them otherwise. */
static bool defines(const char *code, const char *name)
{
	return is_definition(code) &&
	       (has_word(code, name) || !g_str_is_ascii(code) || g_str_has_suffix(code, "\\\n"));
}

bool source_text_fits(const GPtrArray *lines, const char *name, uint32_t line)
{
	const char *dot = name ? strrchr(name, '.') : NULL;
	const char *own_name = dot ? dot + 1 : name;
	/* The compiler's own code objects have no "def", and a module starts on line 1 regardless.
	 */
	bool has_definition = name && own_name[0] != '<' && strcmp(own_name, "__annotate__") != 0;
	if (line <= 1 && !has_definition)
		return true;
	if (!line || line > lines->len)
		return false;
	const char *code = code_of(lines, line);
	/* What looks like a comment may be part of a string. */
	if (!has_definition)
		return *code != '\n' && (*code != '#' || strpbrk(code, "\"'{"));
	if (*code != '@')
		return defines(code, own_name);
	/* A decorated function begins at its first decorator. */
	for (uint32_t next = line + 1; next <= MIN(lines->len, line + MAX_DECORATOR_LINES); next++)
		if (is_definition(code_of(lines, next)))
			return defines(code_of(lines, next), own_name);
	return line + MAX_DECORATOR_LINES < lines->len;
}
