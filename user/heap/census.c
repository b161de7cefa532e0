#include "heap/census.h"

/* Each instance refers to its class. A few of those say as much as millions would. */
#define INSTANCES_LINKED_TO_TYPE 16
/* A buffer may follow a prefix, or have been aligned. */
#define BUFFER_SLACK UINT64_C(64)
/* With PYTHONMALLOC=debug or -X dev, a block starts with its size and then this. */
#define DEBUG_HEADER_BYTES 16
#define DEBUG_PADDING UINT64_C(0xfdfdfdfdfdfdfd)

struct sum {
	double count, bytes;
	unsigned linked;
};

struct census {
	struct reference_visitor visitor;
	const struct survey *survey;
	const struct object_reader *reader;
	struct linker *linker;
	GArray *by_type;     /* struct sum */
	GHashTable *by_size; /* bytes -> struct sum */
	double bytes[BLOCK_KINDS];
	double object_bytes, c_block_bytes;
	double buffer_bytes; /* of the object that is being read */
	bool has_references;
	uint64_t unread;
};

static double bytes_of(const struct census *census, struct span span)
{
	return pages_bytes_in(census->survey->pages, span.start, span.end - span.start);
}

static bool take_references(struct reference_visitor *visitor, const uint64_t *addresses,
			    size_t count, enum certainty certainty)
{
	struct census *census = (struct census *)visitor;
	census->has_references = true;
	linker_add(census->linker, addresses, count, certainty);
	return budget_holds(census->survey->budget);
}

/* It is in the memory of an allocator that we do not know, or has moved since the survey. */
static void take_loose_buffer(struct census *census, struct buffer buffer)
{
	const struct survey *survey = census->survey;
	uint32_t block = blocks_around(survey->blocks, buffer.address);
	double bytes = pages_bytes_in(survey->pages, buffer.address, buffer.bytes);
	if (block == NO_BLOCK && !pages_region(survey->pages, buffer.address) &&
	    object_word(census->reader, buffer.address))
		bytes = (double)MIN(buffer.bytes, pages_count(survey->pages) * PAGE_BYTES);
	enum block_kind kind =
		block == NO_BLOCK ? BLOCK_UNKNOWN : blocks_kind(survey->blocks, block);
	if (kind == BLOCK_STATIC || kind == BLOCK_USED)
		return;
	census->bytes[kind] -= bytes;
	census->buffer_bytes += bytes;
}

static void take_buffer(struct reference_visitor *visitor, struct buffer buffer)
{
	struct census *census = (struct census *)visitor;
	const struct blocks *blocks = census->survey->blocks;
	uint64_t offset = 0;
	uint32_t number = blocks_used_at(blocks, buffer.address, BUFFER_SLACK, &offset);
	if (number == NO_BLOCK) {
		take_loose_buffer(census, buffer);
		return;
	}
	if (!linker_is_unclaimed(census->linker, number))
		return;
	linker_claim(census->linker, number);
	struct span span = blocks_starting_at(blocks, number, buffer.address - offset).span;
	census->bytes[BLOCK_OVERHEAD] += bytes_of(census, span);
	if (!buffer.may_be_larger)
		span = (struct span){ buffer.address,
				      buffer.address +
					      MIN(buffer.bytes, span.end - buffer.address) };
	double bytes = bytes_of(census, span);
	census->bytes[BLOCK_OVERHEAD] -= bytes;
	census->buffer_bytes += bytes;
}

/* What is in a block, if it is an object. */
struct found {
	struct object object;
	uint32_t count;
	uint64_t prefix_bytes, own_bytes;
};

static bool find_object(const struct survey *survey, const struct block *block, struct found *found)
{
	uint64_t words[MAX_OBJECT_OFFSET / 8 + HEADER_WORDS] = { 0 };
	uint64_t size = MIN(block->resident_bytes, sizeof(words));
	if (!pages_read(survey->pages, block->span.start, words, size))
		return false;
	/* A large block has passed through two allocators, and has a header from each. */
	uint64_t lead = 0;
	while (lead < 2 * DEBUG_HEADER_BYTES && words[lead / 8 + 1] >> 8 == DEBUG_PADDING)
		lead += DEBUG_HEADER_BYTES;
	uint64_t header_bytes = object_field(survey->reader, 0, 0);
	for (uint64_t offset = lead; offset <= MAX_OBJECT_OFFSET && offset + header_bytes <= size;
	     offset += BLOCK_ALIGNMENT) {
		const struct object_type *type =
			object_types_identify(survey->types, words + offset / 8, &found->count);
		/* A type that is no class has no prefix, even if C allocated it, as numpy does. */
		if (!type || (lead + type->prefix_bytes != offset &&
			      (type->family != FAMILY_TYPE || lead != offset)))
			continue;
		found->prefix_bytes = offset - lead;
		uint64_t address = block->span.start + offset;
		found->object = (struct object){ address, type, block->span.end - address };
		found->own_bytes = references_own_bytes(survey->reader, &found->object);
		if (found->own_bytes <= found->object.room)
			return true;
	}
	return false;
}

static struct sum *sum_for_type(struct census *census, const struct object_type *type)
{
	if (type->index >= census->by_type->len)
		g_array_set_size(census->by_type, type->index + 1);
	return &g_array_index(census->by_type, struct sum, type->index);
}

static void take_object(struct census *census, const struct block *block, const struct found *found)
{
	struct pages *pages = census->survey->pages;
	const struct object *object = &found->object;
	const struct object_type *type = object->type;
	/* It has died, and waits for another of its type to take its place. */
	if (!found->count) {
		linker_claim(census->linker, block->number);
		census->bytes[BLOCK_FREE_IN_PYTHON] += bytes_of(census, block->span);
		return;
	}
	census->buffer_bytes = 0;
	census->has_references = false;
	census->unread += !references_visit(census->reader, object, &census->visitor);
	struct sum *sum = sum_for_type(census, type);
	if (type->flags & census->reader->objects->heap_type_flag &&
	    sum->linked < INSTANCES_LINKED_TO_TYPE) {
		take_references(&census->visitor, &type->address, 1, CERTAIN);
		sum->linked++;
	}
	double own_bytes = pages_bytes_in(pages, object->address - found->prefix_bytes,
					  found->prefix_bytes + found->own_bytes);
	struct linked_object linked = {
		.block = block->number,
		.offset = object->address - block->span.start,
		.count = found->count,
		.bytes = own_bytes + census->buffer_bytes,
		.share = pages_bytes_in(pages, object->address, 1),
		.holds_nothing = !census->has_references,
	};
	linker_end_object(census->linker, linked);
	census->bytes[BLOCK_OVERHEAD] += bytes_of(census, block->span) - own_bytes;
	census->object_bytes += linked.bytes;
	sum->count += linked.share;
	sum->bytes += linked.bytes;
}

static void take_objects(struct census *census)
{
	const struct survey *survey = census->survey;
	for (struct block block = { 0 };
	     blocks_next(survey->blocks, &block) && budget_holds(survey->budget);) {
		struct found found;
		if (block.kind != BLOCK_USED)
			census->bytes[block.kind] += bytes_of(census, block.span);
		else if (linker_is_unclaimed(census->linker, block.number) &&
			 find_object(survey, &block, &found))
			take_object(census, &block, &found);
	}
}

/* Returns false if it has been unmapped. */
static bool scan(struct census *census, struct span span)
{
	struct pages *pages = census->survey->pages;
	bool is_there = true;
	for (uint32_t index = pages_from(pages, span.start);
	     index < pages_count(pages) && pages_at(pages, index)->address < span.end &&
	     budget_holds(census->survey->budget);
	     index++) {
		uint64_t start = MAX(span.start, pages_at(pages, index)->address);
		uint64_t end = MIN(span.end, pages_at(pages, index)->address + PAGE_BYTES);
		uint64_t words[PAGE_BYTES / 8];
		if (pages_read(pages, start, words, end - start))
			linker_add_from_c(census->linker, words, (end - start) / 8);
		else
			is_there = false;
	}
	return is_there;
}

static void take_c_block(struct census *census, const struct block *block)
{
	bool is_there = scan(census, block->span);
	double bytes = is_there ? bytes_of(census, block->span) : 0;
	linker_end_c_block(census->linker, block->number, bytes);
	census->unread += !is_there;
	void *size = GSIZE_TO_POINTER(block->resident_bytes);
	struct sum *sum = g_hash_table_lookup(census->by_size, size);
	if (!sum) {
		sum = g_new0(struct sum, 1);
		g_hash_table_insert(census->by_size, size, sum);
	}
	sum->count += bytes / (double)block->resident_bytes;
	sum->bytes += bytes;
	census->c_block_bytes += bytes;
}

static void take_the_rest(struct census *census)
{
	const struct survey *survey = census->survey;
	uint32_t count = blocks_count(survey->blocks);
	for (uint32_t number = 0; number < count && !survey->budget->shortage; number++) {
		enum block_kind kind = blocks_kind(survey->blocks, number);
		if (kind == BLOCK_STATIC || kind == BLOCK_UNKNOWN) {
			scan(census, blocks_at(survey->blocks, number).span);
			linker_end_c_root(census->linker);
		} else if (linker_is_unclaimed(census->linker, number)) {
			struct block block = blocks_at(survey->blocks, number);
			take_c_block(census, &block);
		}
	}
}

static struct heap_amount amount_of(const struct sum *sum)
{
	return (struct heap_amount){ .count = sum->count, .mb = sum->bytes / BYTES_PER_MB };
}

static void report(const struct census *census, struct heap *heap)
{
	struct object_types *types = census->survey->types;
	for (guint i = 0; i < census->by_type->len && budget_holds(census->survey->budget); i++) {
		const struct sum *sum = &g_array_index(census->by_type, struct sum, i);
		if (sum->count > 0)
			heap_add_type(heap, object_types_name(types, object_types_at(types, i)),
				      amount_of(sum));
	}
	GHashTableIter sizes;
	g_hash_table_iter_init(&sizes, census->by_size);
	for (void *size = NULL, *sum = NULL; g_hash_table_iter_next(&sizes, &size, &sum);)
		heap_add_size(heap, GPOINTER_TO_SIZE(size), amount_of(sum));
	const double bytes[HEAP_PARTS] = {
		[PART_OBJECTS] = census->object_bytes,
		[PART_C_BLOCKS] = census->c_block_bytes,
		[PART_FREE_IN_PYTHON] = census->bytes[BLOCK_FREE_IN_PYTHON],
		[PART_FREE_IN_C] = census->bytes[BLOCK_FREE_IN_C],
		[PART_OVERHEAD] = census->bytes[BLOCK_OVERHEAD],
		[PART_STATIC] = census->bytes[BLOCK_STATIC],
	};
	double rest = pages_bytes_in(census->survey->pages, 0, UINT64_MAX);
	for (int part = 0; part < HEAP_PARTS; part++) {
		heap->parts[part].mb = MAX(bytes[part], 0) / BYTES_PER_MB;
		rest -= MAX(bytes[part], 0);
	}
	/* The parts may have more than the pages did, if a buffer has grown since. */
	heap->parts[PART_UNEXPLAINED].mb = MAX(rest, 0) / BYTES_PER_MB;
	heap->unread = census->unread;
}

void census_take(const struct survey *survey, const struct object_reader *reader,
		 struct linker *linker, struct heap *heap)
{
	g_autoptr(GArray) by_type = g_array_new(FALSE, TRUE, sizeof(struct sum));
	g_autoptr(GHashTable) by_size = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	struct census census = { .visitor = { take_references, take_buffer },
				 .survey = survey,
				 .reader = reader,
				 .linker = linker,
				 .by_type = by_type,
				 .by_size = by_size };
	pages_refresh(survey->pages);
	take_objects(&census);
	heap->changed = linker_end_objects(linker);
	take_the_rest(&census);
	report(&census, heap);
}
