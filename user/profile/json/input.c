#include "profile/json/input.h"

#include <errno.h>
#include <sys/stat.h>
#include <zlib.h>

#define MAX_INPUT_BYTES ((int64_t)MAX_INPUT_GB << 30)
#define WINDOW_BYTES (256 << 10)
/* What jansson is handed at once. Most values are short, and what it leaves was copied in vain. */
#define HELPING_BYTES 256
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct input {
	const char *path;
	gzFile file;
	GError *error;
	char window[WINDOW_BYTES];
	size_t at, size;
	int64_t window_offset, value_offset;
	size_t values;
	bool has_ended;
	bool is_inside;   /* it has been in some object or array */
	bool needs_comma; /* the innermost one has had a member or an element */
};

static int64_t offset_of(const struct input *input)
{
	return input->window_offset + (int64_t)input->at;
}

static void refuse_unreadable(struct input *input, int cause)
{
	fail(&input->error, "cannot read %s: %s; name a profile saved by scalene-bpf", input->path,
	     g_strerror(cause));
}

static void refuse_truncated(struct input *input)
{
	fail(&input->error,
	     "%s is truncated: it ends before its JSON does; copy or record it again", input->path);
}

static void refuse_size(struct input *input, const char *limit)
{
	if (!input->error)
		fail(&input->error,
		     "%s %s, the limit for a profile; record with a narrower scope, or merge fewer",
		     input->path, limit);
}

static void refuse_length(struct input *input)
{
	refuse_size(input, "is larger than " G_STRINGIFY(MAX_INPUT_GB) " GB");
}

static void refuse_syntax(struct input *input, const char *fault)
{
	if (input->error)
		return;
	if (input->has_ended && input->is_inside) {
		refuse_truncated(input);
		return;
	}
	g_autofree char *shown = printable(fault);
	fail(&input->error,
	     "%s is not valid JSON (byte %" G_GINT64_FORMAT
	     ": %s); name a profile saved by scalene-bpf",
	     input->path, offset_of(input), shown);
}

/* Returns whether there is a byte at input->at. */
static bool fill(struct input *input)
{
	if (input->error || input->has_ended)
		return false;
	if (input->at < input->size)
		return true;
	input->window_offset = offset_of(input);
	int got = gzread(input->file, input->window, WINDOW_BYTES);
	int cause = errno;
	input->at = 0;
	input->size = (size_t)MAX(got, 0);
	input->has_ended = got <= 0;

	int status = Z_OK;
	gzerror(input->file, &status);
	if (status == Z_ERRNO)
		refuse_unreadable(input, cause);
	else if (status == Z_BUF_ERROR)
		refuse_truncated(input);
	else if (status != Z_OK)
		fail(&input->error,
		     "%s is damaged: it does not decompress; copy or record it again", input->path);
	else if (input->window_offset + got > MAX_INPUT_BYTES)
		refuse_length(input);
	return !input->error && !input->has_ended;
}

/* Returns the next byte that is not white space, without taking it; or EOF. */
static int peek(struct input *input)
{
	while (fill(input))
		for (; input->at < input->size; input->at++)
			if (!g_ascii_isspace(input->window[input->at]))
				return (unsigned char)input->window[input->at];
	return EOF;
}

static bool take(struct input *input, char mark)
{
	bool is_next = peek(input) == mark;
	input->at += is_next;
	return is_next;
}

struct input *input_open(const char *path)
{
	struct input *input = g_new0(struct input, 1);
	input->path = path;
	input->file = gzopen(path, "re");
	if (!input->file)
		refuse_unreadable(input, errno);
	if (fill(input) && strncmp(input->window, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
		input->at += strlen(BYTE_ORDER_MARK);
	if (peek(input) == EOF && !input->error)
		refuse_truncated(input);
	return input;
}

bool input_close(struct input *input, GError **error)
{
	/* gzip's checksum comes last. */
	while (fill(input) && !gzdirect(input->file))
		input->at = input->size;
	bool is_sound = !input->error;
	if (!is_sound)
		g_propagate_error(error, input->error);
	if (input->file)
		gzclose(input->file);
	g_free(input);
	return is_sound;
}

static bool enter(struct input *input, char opening)
{
	if (!take(input, opening))
		return false;
	input->is_inside = true;
	input->needs_comma = false;
	return true;
}

bool input_enter_object(struct input *input)
{
	return enter(input, '{');
}

bool input_enter_array(struct input *input)
{
	return enter(input, '[');
}

static bool has_more(struct input *input, char closing)
{
	bool is_closed = take(input, closing);
	if (!is_closed && input->needs_comma && !take(input, ','))
		refuse_syntax(input, "',' expected");
	input->needs_comma = true;
	return !is_closed && !input->error;
}

json_t *input_next_key(struct input *input)
{
	if (!has_more(input, '}'))
		return NULL;
	json_auto_t *key = input_value(input);
	if (json_is_string(key) && take(input, ':'))
		return g_steal_pointer(&key);
	refuse_syntax(input, "a name and ':' expected");
	return NULL;
}

bool input_next_element(struct input *input)
{
	return has_more(input, ']');
}

static size_t hand_over(void *buffer, size_t room, void *context)
{
	struct input *input = context;
	if (offset_of(input) - input->value_offset > (MAX_VALUE_MB << 20))
		refuse_size(input, "has a value of more than " G_STRINGIFY(MAX_VALUE_MB) " MB");
	if (!fill(input))
		return 0;
	size_t size = MIN(MIN(room, HELPING_BYTES), input->size - input->at);
	memcpy(buffer, input->window + input->at, size);
	input->at += size;
	return size;
}

json_t *input_value(struct input *input)
{
	if (++input->values > MAX_VALUES)
		refuse_size(input, "has more than " G_STRINGIFY(MAX_VALUES) " entries");
	input->value_offset = offset_of(input);
	json_error_t outcome;
	json_auto_t *value = json_load_callback(hand_over, input,
						JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &outcome);
	/* Take back what jansson did not use. It asks for more only when it has used all. */
	input->at = (size_t)CLAMP(input->value_offset + outcome.position - input->window_offset, 0,
				  (int64_t)input->size);
	if (!value)
		refuse_syntax(input, outcome.text);
	return input->error ? NULL : g_steal_pointer(&value);
}

void input_check_size(struct input *input)
{
	struct stat file;
	if (stat(input->path, &file) == 0 && file.st_size > MAX_INPUT_BYTES)
		refuse_length(input);
}

void input_check_end(struct input *input)
{
	if (peek(input) != EOF)
		refuse_syntax(input, "the end of the file expected");
}
