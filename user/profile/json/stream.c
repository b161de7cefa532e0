#include "profile/json/stream.h"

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

/* For the short pieces that most of a file is made of, this is much faster than fputs(). */
static void put_short(FILE *out, const char *text)
{
	for (; *text; text++)
		fputc_unlocked(*text, out);
}

/* Puts the digits, with zeros before them up to `width`, in front of `end`. Returns their start. */
static char *digits_before(char *end, uint32_t number, int width)
{
	for (; width > 0 || number; width--, number /= 10)
		*--end = (char)('0' + number % 10);
	return end;
}

void put_indexes(FILE *out, const char *before, const GArray *indexes)
{
	char text[sizeof("4294967295")] = "";
	put_short(out, before);
	put_short(out, "[");
	for (guint i = 0; i < indexes->len; i++) {
		put_short(out, i ? "," : "");
		put_short(out, digits_before(text + sizeof(text) - 1,
					     g_array_index(indexes, uint32_t, i), 1));
	}
	put_short(out, "]");
}

void put_figure(FILE *out, const char *before, double value)
{
	if (!(value >= 0 && value < MAX_PLAIN_FIGURE)) {
		put_json(out, before, figure_json(value));
		return;
	}
	char text[sizeof("1000000000.000000")] = "";
	char *start = text + sizeof(text) - 1;
	long long millionths = llround(value * 1e6);
	uint32_t fraction = (uint32_t)(millionths % 1000000);
	if (fraction) {
		int places = 6;
		for (; fraction % 10 == 0; fraction /= 10)
			places--;
		start = digits_before(start, fraction, places);
		*--start = '.';
	}
	put_short(out, before);
	put_short(out, digits_before(start, (uint32_t)(millionths / 1000000), 1));
}

static void put_escaped(FILE *out, char character)
{
	if (character == '\n')
		put_short(out, "\\n");
	else if (character == '"' || character == '\\')
		fprintf(out, "\\%c", character);
	else
		fprintf(out, "\\u%04x", character);
}

void put_string(FILE *out, const char *before, const char *text)
{
	put_short(out, before);
	fputc_unlocked('"', out);
	for (; *text; text++) {
		if ((unsigned char)*text < ' ' || *text == '"' || *text == '\\' || *text == '<')
			put_escaped(out, *text);
		else
			fputc_unlocked(*text, out);
	}
	fputc_unlocked('"', out);
}

void put_strings(FILE *out, const char *before, const GPtrArray *strings)
{
	fprintf(out, "%s[", before);
	for (guint i = 0; i < strings->len; i++)
		put_string(out, i ? "," : "", strings->pdata[i]);
	fputc(']', out);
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
