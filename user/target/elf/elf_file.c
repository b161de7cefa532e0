#include "target/elf/elf_file.h"

#include <gelf.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __x86_64__
#define NATIVE_MACHINE EM_X86_64
#define RESOLVER_RELOCATION R_X86_64_IRELATIVE
#else
#define NATIVE_MACHINE EM_AARCH64
#define RESOLVER_RELOCATION R_AARCH64_IRELATIVE
#endif

#define MAX_SECTION_BYTES (256U << 20)
#define MAX_TABLE_BYTES (1U << 30) /* all symbols, names and relocations together */
#define MAX_SYMBOLS 4000000
#define MAX_EXPORT_NAME_BYTES 256
#define MAX_SEGMENTS 256
#define HIDDEN_VERSION 0x8000

struct unwind_row {
	int32_t start, description;
};

struct elf_file {
	unsigned references;
	int fd;
	int original_fd; /* -1 unless `fd` is a copy */
	Elf *elf;
	bool is_native;
	bool needs_loader;
	GArray *segments;    /* GElf_Phdr, the loaded ones */
	GHashTable *exports; /* name -> struct elf_symbol */
	GElf_Phdr unwind_index;
	GArray *unwind_rows; /* struct unwind_row; NULL until they are needed */
	Dwarf_CFI *cfi;
	bool cfi_is_read;
	struct {
		void *data;
		GDestroyNotify destroy;
	} parts[ELF_PARTS];
};

/* Returns the data of the next section of this type after *section, or NULL. */
static Elf_Data *next_section(Elf *elf, Elf_Scn **section, unsigned type, GElf_Shdr *header)
{
	while ((*section = elf_nextscn(elf, *section)))
		if (gelf_getshdr(*section, header) && header->sh_type == type &&
		    header->sh_size <= MAX_SECTION_BYTES)
			return elf_getdata(*section, NULL);
	return NULL;
}

/* elf_strptr() would read a table of any size, inflate it, and search it for its end each time. */
static const char *string_at(Elf *elf, size_t table, size_t offset)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_getscn(elf, table);
	if (!gelf_getshdr(section, &header) || header.sh_type != SHT_STRTAB ||
	    header.sh_flags & SHF_COMPRESSED)
		return NULL;
	const Elf_Data *data = elf_getdata(section, NULL);
	const char *strings = data ? data->d_buf : NULL;
	return strings && offset < data->d_size && !strings[data->d_size - 1] ? strings + offset
									      : NULL;
}

static void each_symbol(Elf *elf, unsigned table_type,
			void (*visit)(const struct elf_symbol *, void *), void *context)
{
	GElf_Shdr header;
	Elf_Scn *section = NULL;
	Elf_Data *versions = table_type == SHT_DYNSYM
				     ? next_section(elf, &section, SHT_GNU_versym, &header)
				     : NULL;
	section = NULL;
	Elf_Data *table = next_section(elf, &section, table_type, &header);
	GElf_Sym raw;
	for (int i = 0; table && i < MAX_SYMBOLS && gelf_getsym(table, i, &raw); i++) {
		GElf_Versym version = 0;
		if (raw.st_shndx == SHN_UNDEF ||
		    (versions && gelf_getversym(versions, i, &version) && version & HIDDEN_VERSION))
			continue;
		struct elf_symbol symbol = {
			.name = string_at(elf, header.sh_link, raw.st_name),
			.span = { raw.st_value, raw.st_value + raw.st_size },
			.is_function = GELF_ST_TYPE(raw.st_info) == STT_FUNC,
			.is_local = GELF_ST_BIND(raw.st_info) == STB_LOCAL,
			.is_resolver = GELF_ST_TYPE(raw.st_info) == STT_GNU_IFUNC,
		};
		if (symbol.name)
			visit(&symbol, context);
	}
}

static void add_export(const struct elf_symbol *symbol, void *exports)
{
	if (strnlen(symbol->name, MAX_EXPORT_NAME_BYTES) < MAX_EXPORT_NAME_BYTES)
		g_hash_table_insert(exports, (char *)symbol->name,
				    g_memdup2(symbol, sizeof(*symbol)));
}

/* A sparse file can claim any size, and libelf sets memory aside for what is claimed. */
static bool has_countable_headers(int fd)
{
	Elf64_Ehdr header;
	if (pread(fd, &header, sizeof(header), 0) != sizeof(header))
		return false;
	const Elf32_Ehdr *narrow = (const Elf32_Ehdr *)&header;
	return header.e_ident[EI_CLASS] == ELFCLASS32
		       ? (narrow->e_shnum || !narrow->e_shoff) && narrow->e_phnum <= MAX_SEGMENTS
		       : (header.e_shnum || !header.e_shoff) && header.e_phnum <= MAX_SEGMENTS;
}

static bool has_modest_tables(Elf *elf)
{
	uint64_t total = 0;
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type != SHT_PROGBITS &&
		    header.sh_type != SHT_NOBITS)
			total += MIN(header.sh_size, MAX_TABLE_BYTES);
	return total < MAX_TABLE_BYTES;
}

struct elf_file *elf_file_create(int fd)
{
	struct elf_file *file = g_new0(struct elf_file, 1);
	file->references = 1;
	file->fd = fd;
	file->original_fd = -1;
	file->segments = g_array_new(FALSE, FALSE, sizeof(GElf_Phdr));
	file->exports = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);

	/* Read, not mapped: a file that is truncated under us must not raise SIGBUS. */
	struct stat status;
	elf_version(EV_CURRENT);
	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && has_countable_headers(fd))
		file->elf = elf_begin(fd, ELF_C_READ, NULL);
	GElf_Ehdr header;
	if (!file->elf || !gelf_getehdr(file->elf, &header) || !has_modest_tables(file->elf)) {
		elf_file_unref(file);
		return NULL;
	}
	file->is_native =
		header.e_machine == NATIVE_MACHINE && header.e_ident[EI_CLASS] == ELFCLASS64;

	GElf_Phdr segment;
	for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(file->elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD)
			g_array_append_val(file->segments, segment);
		else if (segment.p_type == PT_GNU_EH_FRAME)
			file->unwind_index = segment;
		else if (segment.p_type == PT_INTERP)
			file->needs_loader = true;
	}
	each_symbol(file->elf, SHT_DYNSYM, add_export, file->exports);
	return file;
}

struct elf_file *elf_file_ref(struct elf_file *file)
{
	if (file)
		file->references++;
	return file;
}

void elf_file_unref(struct elf_file *file)
{
	if (!file || --file->references)
		return;
	for (int part = 0; part < ELF_PARTS; part++)
		if (file->parts[part].data)
			file->parts[part].destroy(file->parts[part].data);
	if (file->cfi)
		dwarf_cfi_end(file->cfi);
	g_hash_table_unref(file->exports);
	g_array_unref(file->segments);
	g_clear_pointer(&file->unwind_rows, g_array_unref);
	elf_end(file->elf);
	close_fd(&file->fd);
	close_fd(&file->original_fd);
	g_free(file);
}

bool elf_file_is_shared(const struct elf_file *file)
{
	return file->references > 1;
}

void *elf_file_part(const struct elf_file *file, enum elf_part part)
{
	return file->parts[part].data;
}

void elf_file_set_part(struct elf_file *file, enum elf_part part, void *data,
		       GDestroyNotify destroy)
{
	file->parts[part].data = data;
	file->parts[part].destroy = destroy;
}

void elf_file_set_original(struct elf_file *file, int handle)
{
	file->original_fd = handle;
}

int elf_file_fd(const struct elf_file *file)
{
	return file->original_fd >= 0 ? file->original_fd : file->fd;
}

bool elf_file_is_native(const struct elf_file *file)
{
	return file->is_native;
}

bool elf_file_needs_loader(const struct elf_file *file)
{
	return file->needs_loader;
}

bool elf_file_is_stripped(const struct elf_file *file)
{
	GElf_Shdr header;
	Elf_Scn *section = NULL;
	return !next_section(file->elf, &section, SHT_SYMTAB, &header);
}

const struct elf_symbol *elf_file_export(const struct elf_file *file, const char *name)
{
	return g_hash_table_lookup(file->exports, name);
}

struct function_filter {
	void (*visit)(const struct elf_symbol *, void *);
	void *context;
};

static void visit_if_function(const struct elf_symbol *symbol, void *context)
{
	const struct function_filter *filter = context;
	if (symbol->is_function)
		filter->visit(symbol, filter->context);
}

void elf_file_each_function(struct elf_file *file,
			    void (*visit)(const struct elf_symbol *symbol, void *context),
			    void *context)
{
	struct function_filter filter = { visit, context };
	each_symbol(file->elf, elf_file_is_stripped(file) ? SHT_DYNSYM : SHT_SYMTAB,
		    visit_if_function, &filter);
}

/* .eh_frame_hdr in the one encoding that linkers write; libdw does not expose its table. */
static GArray *read_unwind_rows(const struct elf_file *file)
{
	static const uint8_t usual_header[4] = { 1, 0x1b, 0x03, 0x3b };
	struct {
		uint8_t encodings[4];
		int32_t frames;
		uint32_t count;
	} header;
	uint64_t base = file->unwind_index.p_vaddr;
	GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct unwind_row));
	if (elf_file_read(file, base, &header, sizeof(header)) != sizeof(header) ||
	    memcmp(header.encodings, usual_header, sizeof(usual_header)) != 0)
		return rows;
	g_array_set_size(rows, MIN(header.count, MAX_SYMBOLS));
	size_t bytes = elf_file_read(file, base + sizeof(header), rows->data,
				     rows->len * sizeof(struct unwind_row));
	return g_array_set_size(rows, bytes / sizeof(struct unwind_row));
}

struct span elf_file_function_at(struct elf_file *file, uint64_t address)
{
	if (!file->unwind_rows)
		file->unwind_rows = read_unwind_rows(file);
	uint64_t base = file->unwind_index.p_vaddr;
	struct span found = { 0 };
	uint64_t description = 0;
	for (uint64_t low = 0, high = file->unwind_rows->len; low < high;) {
		uint64_t middle = (low + high) / 2;
		struct unwind_row row = g_array_index(file->unwind_rows, struct unwind_row, middle);
		if (base + row.start <= address) {
			found.start = base + row.start;
			description = base + row.description;
			low = middle + 1;
		} else {
			found.end = base + row.start;
			high = middle;
		}
	}

	/* In the usual encoding, the entry itself gives the size. Otherwise the next one must do.
	 */
	struct {
		uint32_t length, common;
		int32_t start;
		uint32_t size;
	} entry;
	if (elf_file_read(file, description, &entry, sizeof(entry)) == sizeof(entry) &&
	    description + 2 * sizeof(uint32_t) + entry.start == found.start)
		found.end = found.start + entry.size;
	return found.start && span_has(found, address) ? found : (struct span){ 0 };
}

uint64_t elf_file_resolver_slot(struct elf_file *file, uint64_t resolver)
{
	GElf_Shdr header;
	Elf_Scn *section = NULL;
	for (Elf_Data *table = NULL;
	     (table = next_section(file->elf, &section, SHT_RELA, &header));) {
		GElf_Rela relocation;
		for (int i = 0; gelf_getrela(table, i, &relocation); i++)
			if (GELF_R_TYPE(relocation.r_info) == RESOLVER_RELOCATION &&
			    (uint64_t)relocation.r_addend == resolver)
				return relocation.r_offset;
	}
	return 0;
}

static const GElf_Phdr *segment_at(const struct elf_file *file, uint64_t address)
{
	for (guint i = 0; i < file->segments->len; i++) {
		const GElf_Phdr *segment = &g_array_index(file->segments, GElf_Phdr, i);
		if (address >= segment->p_vaddr && address - segment->p_vaddr < segment->p_filesz)
			return segment;
	}
	return NULL;
}

bool elf_file_offset(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
	const GElf_Phdr *segment = segment_at(file, address);
	if (segment)
		*offset = address - segment->p_vaddr + segment->p_offset;
	return segment != NULL;
}

size_t elf_file_read(const struct elf_file *file, uint64_t address, void *to, size_t size)
{
	const GElf_Phdr *segment = segment_at(file, address);
	if (!segment)
		return 0;
	uint64_t within = address - segment->p_vaddr;
	ssize_t got = pread(file->fd, to, MIN(size, segment->p_filesz - within),
			    (off_t)(segment->p_offset + within));
	return got < 0 ? 0 : (size_t)got;
}

const void *elf_file_section(struct elf_file *file, const char *name, size_t *size)
{
	size_t names = 0;
	if (elf_getshdrstrndx(file->elf, &names) != 0)
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		GElf_Shdr header;
		if (!gelf_getshdr(section, &header) ||
		    g_strcmp0(string_at(file->elf, names, header.sh_name), name) != 0)
			continue;
		Elf_Data *data =
			header.sh_size <= MAX_SECTION_BYTES ? elf_getdata(section, NULL) : NULL;
		*size = data ? data->d_size : 0;
		return data ? data->d_buf : NULL;
	}
	return NULL;
}

Dwarf_CFI *elf_file_cfi(struct elf_file *file)
{
	/* libdw would read them whatever their size, and without them the whole file. */
	size_t size = 0;
	if (!file->cfi_is_read && elf_file_section(file, ".eh_frame_hdr", &size) &&
	    elf_file_section(file, ".eh_frame", &size))
		file->cfi = dwarf_getcfi_elf(file->elf);
	file->cfi_is_read = true;
	return file->cfi;
}

bool elf_file_place(struct elf_file *file, const struct mapping *mapping, struct module *module)
{
	uint64_t size = mapping->span.end - mapping->span.start;
	for (guint i = 0; i < file->segments->len; i++) {
		const GElf_Phdr *segment = &g_array_index(file->segments, GElf_Phdr, i);
		if (!(segment->p_flags & PF_X) ||
		    segment->p_offset >= mapping->file_offset + size ||
		    segment->p_offset + segment->p_filesz <= mapping->file_offset)
			continue;
		module->file = file;
		module->bias = mapping->span.start - mapping->file_offset + segment->p_offset -
			       segment->p_vaddr;
		module->code.start = module->bias + segment->p_vaddr;
		module->code.end = module->code.start + segment->p_memsz;
		return true;
	}
	return false;
}
