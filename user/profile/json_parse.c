/* Builds the tree of json_tree.h from what yajl finds in the file. */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>
#include <yajl/yajl_parse.h>

#include "profile/json.h"
#include "profile/json_parts.h"
#include "profile/json_tree.h"

#define MAX_NESTING 64
/* More than any file of ours within MAX_PROFILE_BYTES has. Each takes 24 bytes. */
#define MAX_NODES 200000000
/* The top level, "files", a file, its "lines" or "functions", and one of those. */
#define ROW_DEPTH 5
#define CHUNK_BYTES (1 << 20)
#define BLOCK_NODES 16384
#define MAX_EXACT_DIGITS 15

static const char *const unread_arrays[] = { "stacks", "combined_stacks",
					     "combined_stacks_timeline", "memory_stacks", NULL };
static const char *const unread_row_arrays[] = { "memory_samples", "cpu_samples_list", NULL };

struct builder {
	struct tree *tree;
	GArray *pending; /* struct node: each open container, followed by its children so far */
	guint open[MAX_NESTING]; /* where those containers are in it, outermost first */
	unsigned depth;
	unsigned skipping; /* how deep we are in an array that is not kept */
	bool in_files;
	struct node *spare; /* the unused end of the newest block */
	size_t spare_count, nodes;
	GString *key, *number;
	const char *fault;
};

static bool refuse(struct builder *builder, const char *fault)
{
	builder->fault = fault;
	return false;
}

static struct node *open_container(const struct builder *builder, unsigned level)
{
	return &g_array_index(builder->pending, struct node, builder->open[level]);
}

static bool is_in_row(const struct builder *builder)
{
	return builder->in_files && builder->depth == ROW_DEPTH &&
	       open_container(builder, ROW_DEPTH - 2)->type == JSON_ARRAY;
}

/* Like yajl's callbacks, it returns whether to go on. */
static bool add(struct builder *builder, struct node node)
{
	if (builder->skipping)
		return true;
	if (++builder->nodes > MAX_NODES)
		return refuse(builder, "it has more than " G_STRINGIFY(MAX_NODES) " values");
	if (builder->depth && open_container(builder, builder->depth - 1)->type == JSON_OBJECT) {
		if (!g_utf8_validate_len(builder->key->str, builder->key->len, NULL))
			return refuse(builder, "a name is not UTF-8 text");
		node.key = g_string_chunk_insert_const(builder->tree->strings, builder->key->str);
	}
	g_array_append_val(builder->pending, node);
	return true;
}

static int on_null(void *builder)
{
	return add(builder, (struct node){ .type = JSON_NULL });
}

static int on_boolean(void *builder, int value)
{
	return add(builder, (struct node){ .type = value ? JSON_TRUE : JSON_FALSE });
}

/* Plain decimals are most of a profile. With so few digits, one division rounds as strtod does. */
static double number_from(struct builder *builder, const char *text, size_t size)
{
	double digits = 0;
	double scale = 0;
	size_t at = 0;
	for (; at < MIN(size, MAX_EXACT_DIGITS) && (g_ascii_isdigit(text[at]) || text[at] == '.');
	     at++) {
		digits = text[at] == '.' ? digits : 10 * digits + (text[at] - '0');
		scale = text[at] == '.' ? 1 : 10 * scale;
	}
	if (at == size)
		return digits / MAX(scale, 1);
	g_string_append_len(g_string_truncate(builder->number, 0), text, (gssize)size);
	return g_ascii_strtod(builder->number->str, NULL);
}

static int on_number(void *context, const char *text, size_t size)
{
	struct builder *builder = context;
	const char *key = builder->key->str;
	if (builder->skipping ||
	    (is_in_row(builder) &&
	     ((size == 1 && *text == '0') || strncmp(key, "start_", strlen("start_")) == 0 ||
	      strncmp(key, "end_", strlen("end_")) == 0)))
		return true;
	double number = number_from(builder, text, size);
	return isfinite(number) ? add(builder, (struct node){ .type = JSON_REAL, .number = number })
				: refuse(builder, "a number is too large");
}

static int on_string(void *context, const unsigned char *bytes, size_t size)
{
	struct builder *builder = context;
	const char *text = (const char *)bytes;
	if (builder->skipping)
		return true;
	if (!g_utf8_validate_len(text, size, NULL))
		return refuse(builder, "a string is not UTF-8 text");
	return add(builder, (struct node){ .type = JSON_STRING,
					   .string = g_string_chunk_insert_len(
						   builder->tree->strings, text, (gssize)size) });
}

static int on_key(void *context, const unsigned char *text, size_t size)
{
	struct builder *builder = context;
	if (builder->skipping)
		return true;
	memcpy(g_string_set_size(builder->key, size)->str, text, size);
	if (builder->depth == 1)
		builder->in_files = strcmp(builder->key->str, "files") == 0;
	return true;
}

static int begin(struct builder *builder, json_type type)
{
	const char *key = builder->key->str;
	if (builder->depth + builder->skipping == MAX_NESTING)
		return refuse(builder, "it is nested more than " G_STRINGIFY(MAX_NESTING) " deep");
	if (builder->skipping || (is_in_row(builder) && g_strv_contains(unread_row_arrays, key))) {
		builder->skipping++;
		return true;
	}
	if (!add(builder, (struct node){ .type = type }))
		return false;
	if (builder->depth == 1 && g_strv_contains(unread_arrays, key))
		builder->skipping++;
	else
		builder->open[builder->depth++] = builder->pending->len - 1;
	return true;
}

static int on_object(void *builder)
{
	return begin(builder, JSON_OBJECT);
}

static int on_array(void *builder)
{
	return begin(builder, JSON_ARRAY);
}

/* Moves the innermost container's children to where they will stay. */
static int on_end(void *context)
{
	struct builder *builder = context;
	if (builder->skipping) {
		builder->skipping--;
		return true;
	}
	struct node *container = open_container(builder, --builder->depth);
	container->count = builder->pending->len - builder->open[builder->depth] - 1;
	if (container->count >= builder->spare_count) {
		builder->spare_count = MAX(container->count, BLOCK_NODES);
		builder->spare = g_new(struct node, builder->spare_count);
		g_ptr_array_add(builder->tree->blocks, builder->spare);
	}
	container->children =
		memcpy(builder->spare, container + 1, container->count * sizeof(*container));
	builder->spare += container->count;
	builder->spare_count -= container->count;
	g_array_set_size(builder->pending, builder->open[builder->depth] + 1);
	return true;
}

static const yajl_callbacks callbacks = {
	.yajl_null = on_null,
	.yajl_boolean = on_boolean,
	.yajl_number = on_number,
	.yajl_string = on_string,
	.yajl_start_map = on_object,
	.yajl_map_key = on_key,
	.yajl_end_map = on_end,
	.yajl_start_array = on_array,
	.yajl_end_array = on_end,
};

static bool cannot_read(const char *path, int cause, GError **error)
{
	if (cause == EFBIG)
		return fail(error, "%s is larger than 2 GB, the limit for a profile", path);
	return fail(error, "cannot read %s: %s; name a profile saved by scalene-bpf", path,
		    g_strerror(cause));
}

struct parser {
	const char *path;
	yajl_handle yajl;
	struct builder builder;
	char *quiet; /* what ends each line that has no figures */
};

/* `offset` is where the bytes are in the file. */
static bool feed(struct parser *parser, const char *bytes, size_t size, int64_t offset,
		 GError **error)
{
	if (yajl_parse(parser->yajl, (const unsigned char *)bytes, size) == yajl_status_ok)
		return true;
	unsigned char *syntax = yajl_get_error(parser->yajl, false, NULL, 0);
	fail(error,
	     "%s is not valid JSON (byte %" G_GINT64_FORMAT
	     ": %s); name a profile saved by scalene-bpf",
	     parser->path, offset + (int64_t)yajl_get_bytes_consumed(parser->yajl),
	     parser->builder.fault ? parser->builder.fault : g_strchomp((char *)syntax));
	yajl_free_error(parser->yajl, syntax);
	return false;
}

/*
 * Most of a large file is the same 50 empty members after each quiet line, and to the reader a
 * member that is absent is empty. So wherever a line of the file ends with them, yajl is spared
 * them.
 */
static bool feed_chunk(struct parser *parser, const char *chunk, size_t size, int64_t offset,
		       GError **error)
{
	size_t quiet_size = strlen(parser->quiet);
	size_t ending_size = quiet_size + strlen("},");
	const char *end = chunk + size;
	const char *from = chunk;
	for (const char *at = chunk; (at = memchr(at, '\n', (size_t)(end - at))); at++) {
		if ((size_t)(at - from) < ending_size ||
		    memcmp(at - ending_size, parser->quiet, quiet_size) != 0 || at[-2] != '}')
			continue;
		if (!feed(parser, from, (size_t)(at - ending_size - from), offset + (from - chunk),
			  error))
			return false;
		from = at - strlen("},");
	}
	return feed(parser, from, (size_t)(end - from), offset + (from - chunk), error);
}

static bool feed_file(struct parser *parser, GError **error)
{
	SCOPED_FD int fd = open(parser->path, O_RDONLY | O_CLOEXEC);
	struct stat file;
	if (fd < 0 || fstat(fd, &file) != 0)
		return cannot_read(parser->path, errno, error);
	g_autofree char *chunk = g_malloc(CHUNK_BYTES);
	ssize_t got = 0;
	for (int64_t done = 0; (got = read(fd, chunk, CHUNK_BYTES)) > 0; done += got) {
		if (MAX(file.st_size, done + got) > MAX_PROFILE_BYTES)
			return cannot_read(parser->path, EFBIG, error);
		if (!feed_chunk(parser, chunk, (size_t)got, done, error))
			return false;
	}
	if (got < 0)
		return cannot_read(parser->path, errno, error);
	return yajl_complete_parse(parser->yajl) == yajl_status_ok ||
	       fail(error, "%s is truncated: it ends before its JSON does; copy or record it again",
		    parser->path);
}

bool tree_parse(struct tree *tree, const char *path, GError **error)
{
	*tree = (struct tree){ .strings = g_string_chunk_new(CHUNK_BYTES),
			       .blocks = g_ptr_array_new_with_free_func(g_free) };
	g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(struct node));
	g_autoptr(GString) key = g_string_new(NULL);
	g_autoptr(GString) number = g_string_new(NULL);
	g_autofree char *quiet = quiet_line_members();
	struct parser parser = {
		.path = path,
		.quiet = quiet,
		.builder = { .tree = tree, .pending = pending, .key = key, .number = number }
	};
	parser.yajl = yajl_alloc(&callbacks, NULL, &parser.builder);
	/* The strings that are kept are checked here, and yajl scans unchecked ones much faster. */
	yajl_config(parser.yajl, yajl_dont_validate_strings, 1);
	bool whole = feed_file(&parser, error);
	yajl_free(parser.yajl);
	if (whole)
		tree->root = g_array_index(pending, struct node, 0);
	return whole;
}
