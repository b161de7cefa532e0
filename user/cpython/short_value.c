#include "cpython/short_value.h"

#include <inttypes.h>
#include <math.h>

#include "target/proc.h"

#define MAX_CHARACTERS 60
#define MAX_ITEMS 6
#define MAX_DEPTH 2
/* No further item is begun past this. */
#define ENOUGH_BYTES 80
/* Removed entries keep their places in a dictionary. */
#define DICT_ENTRIES_READ 64
#define MAX_FLOAT_DIGITS 17

struct writer {
	const struct object_reader *reader;
	GString *text;
	unsigned depth;
};

static void put_value(struct writer *writer, uint64_t object);

static void put_quoted(GString *text, const gunichar *characters, uint64_t length, bool is_bytes)
{
	static const char plain[] = "\n\r\t\\'";
	static const char escaped[] = "nrt\\'";
	g_string_append(text, is_bytes ? "b'" : "'");
	for (uint64_t i = 0; i < MIN(length, MAX_CHARACTERS); i++) {
		gunichar character = characters[i];
		bool is_ascii = character < 0x80;
		const char *special = character && is_ascii ? strchr(plain, (int)character) : NULL;
		if (special)
			g_string_append_printf(text, "\\%c", escaped[special - plain]);
		else if (is_ascii ? g_ascii_isprint(character)
				  : !is_bytes && g_unichar_validate(character) &&
					    g_unichar_isgraph(character) &&
					    !g_unichar_isspace(character))
			g_string_append_unichar(text, character);
		else if (character <= 0xff)
			g_string_append_printf(text, "\\x%02x", character);
		else
			g_string_append_printf(text, character <= 0xffff ? "\\u%04x" : "\\U%08x",
					       character);
	}
	g_string_append(text, length > MAX_CHARACTERS ? "'..." : "'");
}

static bool put_str(struct writer *writer, uint64_t object)
{
	gunichar characters[MAX_CHARACTERS];
	int64_t length = object_characters(writer->reader, object, characters, MAX_CHARACTERS);
	if (length >= 0)
		put_quoted(writer->text, characters, (uint64_t)length, false);
	return length >= 0;
}

static bool put_bytes(struct writer *writer, uint64_t object)
{
	const struct object_reader *reader = writer->reader;
	uint64_t length = object_length(reader, object);
	uint8_t bytes[MAX_CHARACTERS] = { 0 };
	gunichar characters[MAX_CHARACTERS];
	if (!memory_read(reader->memory_fd, object + reader->py->bytes_data, bytes,
			 MIN(length, MAX_CHARACTERS)))
		return false;
	for (size_t i = 0; i < MAX_CHARACTERS; i++)
		characters[i] = bytes[i];
	put_quoted(writer->text, characters, length, true);
	return true;
}

static bool put_none(struct writer *writer, uint64_t object)
{
	g_string_append(writer->text, "None");
	return true;
}

static bool put_int(struct writer *writer, uint64_t object)
{
	uint64_t magnitude = 0;
	bool negative = false;
	if (!object_int(writer->reader, object, &magnitude, &negative))
		return false;
	g_string_append_printf(writer->text, "%s%" PRIu64, negative ? "-" : "", magnitude);
	return true;
}

static bool put_bool(struct writer *writer, uint64_t object)
{
	uint64_t magnitude = 0;
	bool negative = false;
	if (!object_int(writer->reader, object, &magnitude, &negative))
		return false;
	g_string_append(writer->text, magnitude ? "True" : "False");
	return true;
}

static bool put_float(struct writer *writer, uint64_t object)
{
	const struct object_reader *reader = writer->reader;
	double value = 0;
	if (!memory_read(reader->memory_fd, object + reader->objects->float_value, &value,
			 sizeof(value)))
		return false;
	/* With the fewest digits that give it back. */
	char text[G_ASCII_DTOSTR_BUF_SIZE];
	for (int digits = MAX_FLOAT_DIGITS - 2; digits <= MAX_FLOAT_DIGITS; digits++) {
		g_autofree char *format = g_strdup_printf("%%.%dg", digits);
		if (g_ascii_strtod(g_ascii_formatd(text, sizeof(text), format, value), NULL) ==
		    value)
			break;
	}
	g_string_append_printf(writer->text, "%s%s", text,
			       isfinite(value) && !strpbrk(text, ".e") ? ".0" : "");
	return true;
}

/* `words` holds `width` objects for each item: a dictionary's have two. */
static void put_items(struct writer *writer, const char *brackets, const uint64_t *words,
		      guint count, size_t width, uint64_t length)
{
	GString *text = writer->text;
	g_string_append_c(text, brackets[0]);
	guint shown = 0;
	writer->depth++;
	for (; shown < MIN(count, MAX_ITEMS) && writer->depth <= MAX_DEPTH &&
	       text->len < ENOUGH_BYTES;
	     shown++) {
		for (size_t i = 0; i < width; i++) {
			g_string_append(text, i ? ": " : shown ? ", " : "");
			put_value(writer, words[shown * width + i]);
		}
	}
	writer->depth--;
	if (shown < length)
		g_string_append_printf(text, "%s... %" PRIu64 " in all", shown ? ", " : "", length);
	else if (length == 1 && brackets[0] == '(')
		g_string_append_c(text, ',');
	g_string_append_c(text, brackets[1]);
}

static bool put_tuple(struct writer *writer, uint64_t object)
{
	g_autoptr(GArray) items = object_tuple_items(writer->reader, object, MAX_ITEMS);
	put_items(writer, "()", (void *)items->data, items->len, 1,
		  object_length(writer->reader, object));
	return true;
}

static bool put_list(struct writer *writer, uint64_t object)
{
	g_autoptr(GArray) items = object_list_items(writer->reader, object, MAX_ITEMS);
	put_items(writer, "[]", (void *)items->data, items->len, 1,
		  object_length(writer->reader, object));
	return true;
}

static bool put_dict(struct writer *writer, uint64_t object)
{
	const struct object_reader *reader = writer->reader;
	g_autoptr(GArray) items = object_dict_items(reader, object, DICT_ENTRIES_READ);
	put_items(writer, "{}", (void *)items->data, items->len, 2,
		  object_word(reader, object + reader->objects->dict_used));
	return true;
}

static bool put_set(struct writer *writer, uint64_t object)
{
	const struct object_reader *reader = writer->reader;
	g_string_append_printf(writer->text, "<set of %" PRIu64 ">",
			       object_word(reader, object + reader->objects->set_used));
	return true;
}

static void put_value(struct writer *writer, uint64_t object)
{
	static const struct {
		const char *type;
		bool (*put)(struct writer *writer, uint64_t object);
	} builtins[] = {
		{ "NoneType", put_none }, { "bool", put_bool }, { "int", put_int },
		{ "float", put_float },   { "str", put_str },   { "bytes", put_bytes },
		{ "tuple", put_tuple },   { "list", put_list }, { "dict", put_dict },
		{ "set", put_set },
	};
	const struct object_reader *reader = writer->reader;
	g_autofree char *type = object_type_name(reader, object);
	if (!type) {
		g_string_append(writer->text, "<unreadable>");
		return;
	}
	/* A class may have any name. */
	uint64_t flags =
		object_word(reader, object_type(reader, object) + reader->objects->type_flags);
	for (size_t i = 0; i < G_N_ELEMENTS(builtins); i++)
		if (!(flags & reader->objects->heap_type_flag) &&
		    strcmp(type, builtins[i].type) == 0 && builtins[i].put(writer, object))
			return;
	g_autofree char *safe = printable(type);
	g_string_append_printf(writer->text, "<%s at 0x%" PRIx64 ">", safe, object);
}

char *short_value(const struct object_reader *reader, uint64_t object)
{
	struct writer writer = { reader, g_string_new(NULL), 0 };
	put_value(&writer, object);
	return g_string_free(writer.text, FALSE);
}
