#include "profile/source_blocks.h"

/* Python's own limit on levels of indentation. */
#define MAX_NESTING 100

enum kind {
	OTHER,
	LOOP,
	FUNCTION,
	CLASS
};

struct block {
	enum kind kind;
	size_t indent;
	struct line_span lines;
};

/* What is still open at the end of a line. */
struct lexer {
	const char *quote; /* what will end the string, or NULL */
	unsigned brackets;
	bool backslash;
};

static const char *opening_quote(const char *at)
{
	static const char *const quotes[] = { "\"\"\"", "'''", "\"", "'" };
	for (size_t i = 0; i < G_N_ELEMENTS(quotes); i++)
		if (g_str_has_prefix(at, quotes[i]))
			return quotes[i];
	return NULL;
}

static void scan_line(struct lexer *lexer, const char *at)
{
	lexer->backslash = false;
	for (; *at && (lexer->quote || *at != '#'); at++) {
		if (*at == '\\' && at[1]) {
			at++;
			lexer->backslash = *at == '\n' || *at == '\r';
		} else if (*at == '"' || *at == '\'') {
			const char *quote = lexer->quote ? lexer->quote : opening_quote(at);
			if (strncmp(at, quote, strlen(quote)) != 0)
				continue;
			lexer->quote = lexer->quote ? NULL : quote;
			at += strlen(quote) - 1;
		} else if (!lexer->quote && (*at == '(' || *at == '[' || *at == '{')) {
			lexer->brackets++;
		} else if (!lexer->quote && (*at == ')' || *at == ']' || *at == '}')) {
			lexer->brackets -= lexer->brackets > 0;
		}
	}
	if (lexer->quote && !lexer->quote[1] && !lexer->backslash)
		lexer->quote = NULL;
}

static bool begins_with_word(const char *code, const char *word)
{
	if (strncmp(code, word, strlen(word)) != 0)
		return false;
	guchar next = (guchar)code[strlen(word)];
	return !g_ascii_isalnum(next) && next != '_' && next < 0x80;
}

static enum kind kind_of(const char *code)
{
	if (begins_with_word(code, "async"))
		code += strlen("async") + strspn(code + strlen("async"), " \t");
	if (begins_with_word(code, "for") || begins_with_word(code, "while"))
		return LOOP;
	if (begins_with_word(code, "def"))
		return FUNCTION;
	return begins_with_word(code, "class") ? CLASS : OTHER;
}

static bool goes_on_with(const struct block *block, size_t indent, const char *code)
{
	return indent > block->indent ||
	       (indent == block->indent && block->kind == LOOP && begins_with_word(code, "else"));
}

/* Returns the blocks in the order of their headers, so that each comes before those inside it. */
static GArray *find_blocks(const GPtrArray *text)
{
	GArray *blocks = g_array_new(FALSE, FALSE, sizeof(struct block));
	guint open[MAX_NESTING];
	guint depth = 0;
	struct lexer lexer = { 0 };
	for (guint line = 1; line <= text->len; line++) {
		size_t indent = strspn(text->pdata[line - 1], " \t\f");
		const char *code = (const char *)text->pdata[line - 1] + indent;
		if (!lexer.quote && !lexer.brackets && !lexer.backslash) {
			if (strchr("#\r\n", *code))
				continue;
			while (depth &&
			       !goes_on_with(&g_array_index(blocks, struct block, open[depth - 1]),
					     indent, code))
				depth--;
			struct block block = { kind_of(code), indent, { line, line } };
			if (block.kind != OTHER && depth < MAX_NESTING) {
				open[depth++] = blocks->len;
				g_array_append_val(blocks, block);
			}
		}
		for (guint i = 0; i < depth; i++)
			g_array_index(blocks, struct block, open[i]).lines.last = line;
		scan_line(&lexer, code);
	}
	return blocks;
}

struct line_blocks *source_blocks(const GPtrArray *text)
{
	struct line_blocks *around = g_new0(struct line_blocks, text->len + 1);
	g_autoptr(GArray) blocks = find_blocks(text);
	for (guint i = 0; i < blocks->len; i++) {
		const struct block *block = &g_array_index(blocks, struct block, i);
		for (uint32_t line = block->lines.first; line <= block->lines.last; line++) {
			struct line_blocks *here = &around[line];
			*(block->kind == LOOP ? &here->loop : &here->definition) = block->lines;
			if (block->kind == FUNCTION)
				here->function = block->lines;
			if (!here->outermost_loop.first)
				here->outermost_loop = here->loop;
		}
	}
	return around;
}
