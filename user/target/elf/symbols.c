#include "target/elf/symbols.h"

#include <elf.h>
#include <setjmp.h>
#include <unistd.h>
#include <zlib.h>

#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* as on Fedora */
#endif

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define BUILD_ID_SECTION ".note.gnu.build-id"
#define BUILD_ID_START (sizeof(Elf64_Nhdr) + sizeof("GNU"))
#define MAX_BUILD_ID_BYTES 64
#define MAX_CHECKSUMMED_BYTES (64U << 20)
#define MAX_BACK_REFERENCES 18
#define MAX_MANGLED_BYTES 1024 /* the demangler's own limit */
/* Code with neither a symbol nor an unwind entry is told apart in blocks of this size. */
#define UNKNOWN_CODE_BYTES 256

struct symbols {
	struct elf_file *file;       /* which owns us */
	struct elf_file *debug_file; /* or NULL */
	GArray *functions;           /* struct elf_symbol, by address */
};

static GBytes *build_id(struct elf_file *file)
{
	size_t size = 0;
	const char *note = elf_file_section(file, BUILD_ID_SECTION, &size);
	if (!note || size <= BUILD_ID_START || size > BUILD_ID_START + MAX_BUILD_ID_BYTES)
		return NULL;
	return g_bytes_new(note + BUILD_ID_START, size - BUILD_ID_START);
}

static bool has_checksum(int fd, uint32_t checksum)
{
	g_autoptr(GString) bytes = read_to_end(fd, MAX_CHECKSUMMED_BYTES);
	return bytes && crc32_z(0, (const Bytef *)bytes->str, bytes->len) == checksum;
}

/* Symbols from another build would be wrong names. The checksum is for files with no build id. */
static struct elf_file *open_if_matching(const struct filesystem *filesystem, const char *path,
					 GBytes *id, uint32_t checksum)
{
	struct reading reading = filesystem_ask(filesystem, path, READING_ELF, PATIENT);
	close_fd(&reading.fds[READING_HANDLE]);
	struct elf_file *file = elf_file_create(reading.fds[READING_CONTENTS]);
	if (!file)
		return NULL;
	g_autoptr(GBytes) its_id = build_id(file);
	if (id ? its_id && g_bytes_equal(id, its_id) : has_checksum(elf_file_fd(file), checksum))
		return file;
	elf_file_unref(file);
	return NULL;
}

static char *path_by_build_id(GBytes *id)
{
	size_t size = 0;
	const uint8_t *bytes = g_bytes_get_data(id, &size);
	GString *path = g_string_new(DEBUG_DIRECTORY "/.build-id/");
	for (size_t i = 0; i < size; i++)
		g_string_append_printf(path, i ? "%02x" : "%02x/", bytes[i]);
	return g_string_free(g_string_append(path, ".debug"), FALSE);
}

static struct elf_file *open_debug_file(struct elf_file *file, const char *path,
					const struct filesystem *filesystem)
{
	g_autoptr(GPtrArray) places = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GBytes) id = build_id(file);
	if (id)
		g_ptr_array_add(places, path_by_build_id(id));

	size_t size = 0;
	uint32_t checksum = 0;
	const char *link = elf_file_section(file, ".gnu_debuglink", &size);
	if (link && strnlen(link, size) + sizeof(checksum) < size && !strchr(link, '/')) {
		memcpy(&checksum, link + size - sizeof(checksum), sizeof(checksum));
		g_autofree char *directory = g_path_get_dirname(path);
		g_ptr_array_add(places, g_build_filename(directory, link, NULL));
		g_ptr_array_add(places, g_build_filename(directory, ".debug", link, NULL));
		g_ptr_array_add(places, g_build_filename(DEBUG_DIRECTORY, directory, link, NULL));
	}
	struct elf_file *found = NULL;
	for (guint i = 0; !found && i < places->len; i++)
		found = open_if_matching(filesystem, places->pdata[i], id, checksum);
	return found;
}

static void add_function(const struct elf_symbol *symbol, void *functions)
{
	if (symbol->name[0])
		g_array_append_vals(functions, symbol, 1);
}

/* Of several names for one function the plainest comes last: "malloc", not "__libc_malloc". */
static int compare_functions(const void *left, const void *right)
{
	const struct elf_symbol *first = left;
	const struct elf_symbol *second = right;
	if (first->span.start != second->span.start)
		return COMPARE(first->span.start, second->span.start);
	if (first->span.end != second->span.end)
		return COMPARE(first->span.end, second->span.end);
	if (first->is_local != second->is_local)
		return COMPARE(second->is_local, first->is_local);
	if ((first->name[0] == '_') != (second->name[0] == '_'))
		return first->name[0] == '_' ? -1 : 1;
	return COMPARE(strnlen(second->name, MAX_NATIVE_NAME_BYTES),
		       strnlen(first->name, MAX_NATIVE_NAME_BYTES));
}

struct symbols *symbols_create(struct elf_file *file, const char *path,
			       const struct filesystem *filesystem)
{
	struct symbols *symbols = g_new0(struct symbols, 1);
	symbols->file = file;
	symbols->functions = g_array_new(FALSE, FALSE, sizeof(struct elf_symbol));
	elf_file_each_function(file, add_function, symbols->functions);
	if (elf_file_is_stripped(file))
		symbols->debug_file = open_debug_file(file, path, filesystem);
	if (symbols->debug_file)
		elf_file_each_function(symbols->debug_file, add_function, symbols->functions);
	g_array_sort(symbols->functions, compare_functions);
	return symbols;
}

void symbols_destroy(struct symbols *symbols)
{
	g_array_unref(symbols->functions);
	elf_file_unref(symbols->debug_file);
	g_free(symbols);
}

struct demangling {
	GString *name;
	jmp_buf too_long;
};

/* A short symbol can stand for gigabytes of text, and the demanglers have no other way to stop. */
static void add_piece(const char *piece, size_t size, void *context)
{
	struct demangling *demangling = context;
	g_string_append_len(demangling->name, piece, (gssize)size);
	if (demangling->name->len > MAX_NATIVE_NAME_BYTES)
		longjmp(demangling->too_long, 1);
}

/*
 * To expand a pack, the C++ demangler searches the name's whole tree without printing anything, and
 * each reference to an earlier part can double that tree. So such a name is cut after a few.
 */
static size_t safe_length(const char *symbol)
{
	bool has_pack = strstr(symbol, "Dp") || strstr(symbol, "sp") || strstr(symbol, "sZ") ||
			strstr(symbol, "sP");
	unsigned references = 0;
	bool in_reference = false;
	size_t length = 0;
	for (; symbol[length] && !(has_pack && references == MAX_BACK_REFERENCES); length++) {
		char letter = symbol[length];
		references += in_reference && letter == '_';
		in_reference =
			letter == 'S' || letter == 'T' ||
			(in_reference && (g_ascii_isupper(letter) || g_ascii_isdigit(letter)));
	}
	return length;
}

/* Parameter lists are left out. Rust goes first, since its older names are valid C++ too. */
static void demangle(const char *symbol, GString *name)
{
	struct demangling demangling = { .name = name };
	g_autofree char *bounded = g_strndup(symbol, safe_length(symbol));
	if (setjmp(demangling.too_long) ||
	    rust_demangle_callback(symbol, 0, add_piece, &demangling))
		return;
	g_string_truncate(name, 0);
	if (!cplus_demangle_v3_callback(bounded, 0, add_piece, &demangling) || !name->len)
		g_string_assign(name, symbol);
}

static char *readable_name(const char *symbol)
{
	g_autofree char *unversioned = g_strndup(symbol, MAX_MANGLED_BYTES);
	unversioned[1 + strcspn(unversioned + 1, "@")] = '\0';
	g_autoptr(GString) name = g_string_new(NULL);
	demangle(unversioned, name);
	if (name->len > MAX_NATIVE_NAME_BYTES)
		g_string_append(g_string_truncate(name, MAX_NATIVE_NAME_BYTES), "…");
	return g_utf8_make_valid(name->str, -1);
}

static const struct elf_symbol *last_at_or_before(const GArray *functions, uint64_t address)
{
	const struct elf_symbol *found = NULL;
	for (guint low = 0, high = functions->len; low < high;) {
		guint middle = low + (high - low) / 2;
		const struct elf_symbol *symbol =
			&g_array_index(functions, struct elf_symbol, middle);
		if (symbol->span.start <= address) {
			found = symbol;
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	return found;
}

char *symbols_find(const struct symbols *symbols, uint64_t address, uint64_t *start)
{
	const struct elf_symbol *symbol = last_at_or_before(symbols->functions, address);
	if (symbol && span_has(symbol->span, address)) {
		*start = symbol->span.start;
		return readable_name(symbol->name);
	}
	struct span function = elf_file_function_at(symbols->file, address);
	*start = function.end ? function.start : address - address % UNKNOWN_CODE_BYTES;
	/* Functions in assembly often have no size. */
	return symbol && function.end && symbol->span.start == function.start
		       ? readable_name(symbol->name)
		       : NULL;
}
