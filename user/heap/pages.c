#include "heap/pages.h"

#include "target/page_map.h"

#define TABLE_PAGES 512
#define TABLE_BYTES (TABLE_PAGES * PAGE_BYTES)
#define RECENT_TABLES 1024
/* Few, so that no copy is old: the owner of a buffer and the buffer must agree. */
#define COPIES 1024
#define READS_BETWEEN_CHECKS 64
#define NO_COPY UINT64_MAX

enum reach {
	LISTED,
	NEW,
	CONSTANT,
};

struct table {
	uint64_t number;
	uint32_t indexes[TABLE_PAGES];
};

struct pages {
	int memory_fd, page_map_fd;
	struct budget *budget;
	unsigned reads;
	GArray *all;       /* struct page */
	GArray *regions;   /* struct region */
	GArray *libraries; /* struct span */
	double bytes;
	struct span extent;
	GHashTable *tables; /* by number */
	const struct table *recent[RECENT_TABLES];
	struct {
		uint64_t number;
		enum reach reach;
	} copied[COPIES];
	uint8_t (*copies)[PAGE_BYTES];
};

struct pages *pages_create(int memory_fd, int page_map_fd, struct budget *budget)
{
	struct pages *pages = g_new0(struct pages, 1);
	pages->memory_fd = memory_fd;
	pages->page_map_fd = page_map_fd;
	pages->budget = budget;
	pages->all = g_array_new(FALSE, FALSE, sizeof(struct page));
	pages->regions = g_array_new(FALSE, FALSE, sizeof(struct region));
	pages->libraries = g_array_new(FALSE, FALSE, sizeof(struct span));
	pages->tables = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	pages->copies = g_malloc(COPIES * PAGE_BYTES);
	pages_refresh(pages);
	return pages;
}

void pages_destroy(struct pages *pages)
{
	g_array_unref(pages->all);
	g_array_unref(pages->regions);
	g_array_unref(pages->libraries);
	g_hash_table_unref(pages->tables);
	g_free(pages->copies);
	g_free(pages);
}

void pages_refresh(struct pages *pages)
{
	for (size_t i = 0; i < COPIES; i++)
		pages->copied[i].number = NO_COPY;
}

static struct region *last_region(const struct pages *pages)
{
	return pages->regions->len
		       ? &g_array_index(pages->regions, struct region, pages->regions->len - 1)
		       : NULL;
}

void pages_add_mapping(struct pages *pages, struct region mapping)
{
	struct region *last = last_region(pages);
	/* A list of mappings that changed while it was read may have one twice. */
	if (last && last->span.end >= mapping.span.start && last->area == mapping.area) {
		last->span.end = MAX(last->span.end, mapping.span.end);
		return;
	}
	mapping.span.start = MAX(mapping.span.start, last ? last->span.end : 0);
	if (mapping.span.start < mapping.span.end)
		g_array_append_val(pages->regions, mapping);
}

void pages_add(struct pages *pages, uint64_t address, float share)
{
	const struct region *region = last_region(pages);
	if (address < pages->extent.end || !region || !span_has(region->span, address))
		return;
	void *number = GSIZE_TO_POINTER(address / TABLE_BYTES);
	struct table *table = g_hash_table_lookup(pages->tables, number);
	if (!table) {
		table = g_new(struct table, 1);
		table->number = address / TABLE_BYTES;
		memset(table->indexes, 0xff, sizeof(table->indexes));
		g_hash_table_insert(pages->tables, number, table);
	}
	table->indexes[address / PAGE_BYTES % TABLE_PAGES] = pages->all->len;
	pages->extent = (struct span){ pages->all->len ? pages->extent.start : address,
				       address + PAGE_BYTES };
	struct page page = { address, pages->bytes, share };
	g_array_append_val(pages->all, page);
	pages->bytes += (double)share * PAGE_BYTES;
}

void pages_add_library(struct pages *pages, struct span span)
{
	g_array_append_val(pages->libraries, span);
}

uint32_t pages_count(const struct pages *pages)
{
	return pages->all->len;
}

const struct page *pages_at(const struct pages *pages, uint32_t index)
{
	return &g_array_index(pages->all, struct page, index);
}

uint32_t pages_find(struct pages *pages, uint64_t address)
{
	if (!span_has(pages->extent, address))
		return NO_PAGE;
	uint64_t number = address / TABLE_BYTES;
	const struct table **recent = &pages->recent[number % RECENT_TABLES];
	if (!*recent || (*recent)->number != number) {
		const struct table *table =
			g_hash_table_lookup(pages->tables, GSIZE_TO_POINTER(number));
		if (!table)
			return NO_PAGE;
		*recent = table;
	}
	return (*recent)->indexes[address / PAGE_BYTES % TABLE_PAGES];
}

uint32_t pages_from(struct pages *pages, uint64_t address)
{
	uint32_t low = pages_find(pages, address);
	if (low != NO_PAGE)
		return low;
	low = 0;
	for (uint32_t high = pages->all->len; low < high;) {
		uint32_t middle = low + (high - low) / 2;
		if (pages_at(pages, middle)->address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct region *pages_region(const struct pages *pages, uint64_t address)
{
	return spans_find(pages->regions, address);
}

static double bytes_before(struct pages *pages, uint64_t address)
{
	uint32_t index = pages_from(pages, address);
	if (index == pages->all->len)
		return pages->bytes;
	const struct page *page = pages_at(pages, index);
	return page->bytes_before +
	       (address > page->address ? (double)(address - page->address) * page->share : 0);
}

double pages_bytes_in(struct pages *pages, uint64_t address, uint64_t size)
{
	if (size <= PAGE_BYTES - address % PAGE_BYTES) {
		uint32_t index = pages_find(pages, address);
		return index == NO_PAGE ? 0 : (double)size * pages_at(pages, index)->share;
	}
	return bytes_before(pages, address + MIN(size, UINT64_MAX - address)) -
	       bytes_before(pages, address);
}

static bool is_within(struct pages *pages, uint64_t address, enum reach reach, enum reach *needed)
{
	*needed = LISTED;
	if (pages_find(pages, address) != NO_PAGE)
		return true;
	if (reach == LISTED || address < PAGE_BYTES)
		return false;
	uint8_t state = PAGE_ABSENT;
	page_map_read(pages->page_map_fd, address, 1, &state);
	bool is_constant = spans_find(pages->libraries, address);
	/* A device's memory is never a process's own, and to read it could have effects. */
	bool is_resident = state == PAGE_OWN || (state == PAGE_OF_FILE && is_constant);
	*needed = is_resident ? NEW : CONSTANT;
	return is_resident || (is_constant && reach == CONSTANT);
}

static const uint8_t *copy_of(struct pages *pages, uint64_t number, enum reach reach)
{
	size_t slot = number % COPIES;
	if (pages->copied[slot].number == number)
		return pages->copied[slot].reach <= reach ? pages->copies[slot] : NULL;
	enum reach needed = LISTED;
	if (!is_within(pages, number * PAGE_BYTES, reach, &needed))
		return NULL;
	bool copied =
		memory_read(pages->memory_fd, number * PAGE_BYTES, pages->copies[slot], PAGE_BYTES);
	pages->copied[slot].number = copied ? number : NO_COPY;
	pages->copied[slot].reach = needed;
	return copied ? pages->copies[slot] : NULL;
}

static inline bool read_within(struct pages *pages, uint64_t address, uint8_t *to, size_t size,
			       enum reach reach)
{
	while (size) {
		if (pages->budget->shortage ||
		    (++pages->reads % READS_BETWEEN_CHECKS == 0 && !budget_holds(pages->budget)))
			return false;
		const uint8_t *copy = copy_of(pages, address / PAGE_BYTES, reach);
		if (!copy)
			return false;
		size_t part = MIN(size, PAGE_BYTES - address % PAGE_BYTES);
		/* Most reads are of one word, which then needs no call. */
		if (part == 8)
			memcpy(to, copy + address % PAGE_BYTES, 8);
		else
			memmove(to, copy + address % PAGE_BYTES, part);
		address += part;
		to += part;
		size -= part;
	}
	return true;
}

bool pages_read(void *pages, uint64_t address, void *to, size_t size)
{
	return read_within(pages, address, to, size, LISTED);
}

bool pages_read_new(void *pages, uint64_t address, void *to, size_t size)
{
	return read_within(pages, address, to, size, NEW);
}

bool pages_read_constants(void *pages, uint64_t address, void *to, size_t size)
{
	return read_within(pages, address, to, size, CONSTANT);
}

uint64_t pages_word(struct pages *pages, uint64_t address)
{
	uint64_t word = 0;
	return pages_read(pages, address, &word, sizeof(word)) ? word : 0;
}
