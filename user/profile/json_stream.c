#include "profile/json_stream.h"

#include <math.h>

#define DUMP_FLAGS (JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15))

#define ESCAPED_LESS "\\u003c"
#define MAX_PLAIN_FIGURE 1e9

static int write_escaped(const char *text, size_t size, void *out)
{
	for (const char *less = NULL; (less = memchr(text, '<', size));) {
		fwrite_unlocked(text, 1, (size_t)(less - text), out);
		fputs(ESCAPED_LESS, out);
		size -= (size_t)(less + 1 - text);
		text = less + 1;
	}
	fwrite_unlocked(text, 1, size, out);
	return 0;
}

static void put(FILE *out, const char *before, json_t *value, size_t flags)
{
	fputs(before, out);
	json_dump_callback(value, write_escaped, out, DUMP_FLAGS | flags);
	json_decref(value);
}

void put_json(FILE *out, const char *before, json_t *value)
{
	put(out, before, value, 0);
}

void put_members(FILE *out, const char *before, json_t *object)
{
	put(out, before, object, JSON_EMBED);
}

char *json_text(json_t *value)
{
	g_autofree char *plain = json_dumps(value, DUMP_FLAGS);
	json_decref(value);
	GString *text = g_string_new(plain);
	g_string_replace(text, "<", ESCAPED_LESS, 0);
	return g_string_free(text, FALSE);
}

void put_indexes(FILE *out, const char *before, const GArray *indexes)
{
	fprintf(out, "%s[", before);
	for (guint i = 0; i < indexes->len; i++)
		put_figure(out, i ? "," : "", g_array_index(indexes, uint32_t, i));
	fputc(']', out);
}

void put_figure(FILE *out, const char *before, double value)
{
	if (!(value >= 0 && value < MAX_PLAIN_FIGURE)) {
		put_json(out, before, figure_json(value));
		return;
	}
	char text[sizeof("1000000000.000000")];
	char *start = text + sizeof(text);
	long long rest = llround(value * 1e6);
	for (int place = -6; place <= 0 || rest; place++, rest /= 10) {
		bool has_digits = start < text + sizeof(text);
		if (place == 0 && has_digits)
			*--start = '.';
		if (place >= 0 || has_digits || rest % 10)
			*--start = (char)('0' + rest % 10);
	}
	fputs_unlocked(before, out);
	fwrite_unlocked(start, 1, (size_t)(text + sizeof(text) - start), out);
}

const char *separator(guint index)
{
	return index ? ",\n" : "\n";
}

json_t *figure_json(double value)
{
	if (!isfinite(value))
		value = 0;
	return value == floor(value) && fabs(value) < 1e15 ? json_integer((json_int_t)value)
							   : json_real(round(value * 1e6) / 1e6);
}

void set_figure(json_t *object, const char *key, double value)
{
	json_object_set_new_nocheck(object, key, figure_json(value));
}

json_t *strings_json(const GPtrArray *strings, guint first)
{
	json_t *array = json_array();
	for (guint i = first; strings && i < strings->len; i++)
		json_array_append_new(array, json_string(strings->pdata[i]));
	return array;
}
