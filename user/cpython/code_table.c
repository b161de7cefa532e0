#include "cpython/code_table.h"

struct entry {
	struct code code;
	struct operation_pieces operation;
	enum code_part_kind awaited;
	GByteArray *pending;
};

struct code_table {
	int minor_version;
	size_t bytes;        /* that it has been given */
	GHashTable *entries; /* id -> struct entry */
};

static void entry_destroy(void *data)
{
	struct entry *entry = data;
	g_free(entry->code.name);
	g_free(entry->code.filename);
	g_strfreev(entry->operation.texts);
	line_table_destroy(entry->code.lines);
	if (entry->pending)
		g_byte_array_unref(entry->pending);
	g_free(entry);
}

struct code_table *code_table_create(int minor_version)
{
	struct code_table *table = g_new0(struct code_table, 1);
	table->minor_version = minor_version;
	table->entries = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, entry_destroy);
	return table;
}

void code_table_destroy(struct code_table *table)
{
	if (!table)
		return;
	g_hash_table_unref(table->entries);
	g_free(table);
}

char *decode_python_string(const uint8_t *data, size_t size, unsigned char_bytes)
{
	size_t count = char_bytes == 1 || char_bytes == 2 || char_bytes == 4
			       ? MIN(size / char_bytes, MAX_NAME_CHARACTERS)
			       : 0;
	GString *text = g_string_sized_new(count);
	for (size_t i = 0; i < count; i++) {
		gunichar character = 0;
		memcpy(&character, data + i * char_bytes, char_bytes);
		if ((character && character < 0x80) || (character >= 0xdc80 && character <= 0xdcff))
			g_string_append_c(text, (char)(character & 0xff));
		else
			g_string_append_unichar(text, character && g_unichar_validate(character)
							      ? character
							      : 0xfffd);
	}
	return g_string_free(text, FALSE);
}

static void finish_part(const struct code_table *table, struct entry *entry,
			const struct code_part *last)
{
	g_autoptr(GByteArray) bytes = g_steal_pointer(&entry->pending);
	struct code *code = &entry->code;
	if (entry->awaited == CODE_LINE_TABLE) {
		code->first_line = last->first_line;
		code->uid = last->uid;
		code->gid = last->gid;
		code->lines = line_table_create(table->minor_version, bytes->data, bytes->len,
						last->first_line);
	} else if (entry->awaited == CODE_FILENAME) {
		code->filename = decode_python_string(bytes->data, bytes->len, last->char_bytes);
	} else {
		g_autofree char *raw =
			decode_python_string(bytes->data, bytes->len, last->char_bytes);
		code->name = g_utf8_make_valid(raw, -1);
	}
	entry->awaited++;
}

static char *piece_text(const uint8_t *data)
{
	struct name_piece piece;
	memcpy(&piece, data, sizeof(piece));
	g_autofree char *raw = decode_python_string(piece.text, MIN(piece.total, NAME_PIECE_BYTES),
						    piece.char_bytes);
	g_autofree char *text = g_utf8_make_valid(raw, -1);
	return g_strconcat(text, piece.total > NAME_PIECE_BYTES ? "…" : "", NULL);
}

static void add_operation(struct code_table *table, struct operation_pieces *operation,
			  const struct code_part *part)
{
	if (operation->texts || part->first_line >= DISPATCH_KINDS)
		return;
	size_t count = part->size / sizeof(struct name_piece);
	operation->kind = part->first_line;
	operation->texts = g_new0(char *, count + 1);
	for (size_t i = 0; i < count; i++)
		operation->texts[i] = piece_text(part->data + i * sizeof(struct name_piece));
	table->bytes += part->size;
}

void code_table_add(struct code_table *table, const struct code_part *part)
{
	if (part->unreadable || (part->part >= CODE_PARTS && part->part != OPERATION_NAME) ||
	    part->size > CODE_CHUNK_BYTES || part->total > MAX_CODE_PART_BYTES ||
	    code_table_is_full(table))
		return;
	struct entry *entry = g_hash_table_lookup(table->entries, &part->id);
	if (!entry) {
		entry = g_new0(struct entry, 1);
		entry->code.id = part->id;
		g_hash_table_insert(table->entries, &entry->code.id, entry);
	}
	if (part->part == OPERATION_NAME) {
		add_operation(table, &entry->operation, part);
		return;
	}
	/* Two CPUs may send one object at once, and a sender that was cut off starts again. */
	if (part->part != entry->awaited ||
	    part->offset != (entry->pending ? entry->pending->len : 0))
		return;
	if (!entry->pending)
		entry->pending = g_byte_array_new();
	table->bytes += part->size;
	g_byte_array_append(entry->pending, part->data, part->size);
	if (entry->pending->len >= part->total)
		finish_part(table, entry, part);
}

struct code *code_table_find(const struct code_table *table, uint64_t id)
{
	struct entry *entry = g_hash_table_lookup(table->entries, &id);
	return entry && entry->code.lines ? &entry->code : NULL;
}

struct operation_pieces *code_table_find_operation(const struct code_table *table, uint64_t id)
{
	struct entry *entry = g_hash_table_lookup(table->entries, &id);
	return entry && entry->operation.texts ? &entry->operation : NULL;
}

bool code_table_has(const struct code_table *table, uint64_t id)
{
	const struct entry *entry = g_hash_table_lookup(table->entries, &id);
	return entry && (entry->code.lines || entry->operation.texts);
}

size_t code_table_size(const struct code_table *table)
{
	return g_hash_table_size(table->entries);
}

bool code_table_is_full(const struct code_table *table)
{
	return table->bytes > MAX_CODE_TABLE_BYTES;
}

void code_table_forget_annotations(struct code_table *table)
{
	GHashTableIter iterator;
	struct entry *entry = NULL;
	g_hash_table_iter_init(&iterator, table->entries);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&entry))
		entry->code.annotation = entry->operation.annotation = NULL;
}
