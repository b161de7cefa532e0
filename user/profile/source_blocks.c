#include "profile/source_blocks.h"

#include "util/python_syntax.h"

/* Python's own limit on levels of indentation. */
#define MAX_NESTING 100

struct block {
	enum python_header kind;
	size_t indent;
	struct line_span lines;
};

static bool is_block(enum python_header kind)
{
	return kind == HEADER_LOOP || kind == HEADER_FUNCTION || kind == HEADER_CLASS;
}

static bool goes_on_with(const struct block *block, size_t indent, const char *code)
{
	return indent > block->indent || (indent == block->indent && block->kind == HEADER_LOOP &&
					  python_header(code, NULL) == HEADER_ELSE);
}

/* Returns the blocks in the order of their headers, so that each comes before those inside it. */
static GArray *find_blocks(const GPtrArray *text)
{
	GArray *blocks = g_array_new(FALSE, FALSE, sizeof(struct block));
	guint open[MAX_NESTING];
	guint depth = 0;
	struct python_scanner scanner = { 0 };
	for (guint line = 1; line <= text->len; line++) {
		size_t indent = python_indentation(text->pdata[line - 1]);
		const char *code = (const char *)text->pdata[line - 1] + indent;
		if (!python_statement_is_open(&scanner)) {
			if (strchr("#\r\n", *code))
				continue;
			while (depth &&
			       !goes_on_with(&g_array_index(blocks, struct block, open[depth - 1]),
					     indent, code))
				depth--;
			struct block block = { python_header(code, NULL), indent, { line, line } };
			if (is_block(block.kind) && depth < MAX_NESTING) {
				open[depth++] = blocks->len;
				g_array_append_val(blocks, block);
			}
		}
		for (guint i = 0; i < depth; i++)
			g_array_index(blocks, struct block, open[i]).lines.last = line;
		python_scan_line(&scanner, code);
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
			*(block->kind == HEADER_LOOP ? &here->loop : &here->definition) =
				block->lines;
			if (block->kind == HEADER_FUNCTION)
				here->function = block->lines;
			if (!here->outermost_loop.first)
				here->outermost_loop = here->loop;
		}
	}
	return around;
}
