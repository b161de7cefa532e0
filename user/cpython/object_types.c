#include "cpython/object_types.h"

#define MAX_BASES 128
#define MAX_METATYPES 4
#define MAX_INSTANCE_BYTES (1 << 24)
#define MAX_ITEM_BYTES 4096
#define RECENT_TYPES 1024
/* The compiler stores __module__ before the body of a class runs. */
#define ENTRIES_SEARCHED_FOR_MODULE 256

#define MANAGED_POINTERS_BYTES 16
/* Without the GIL, the shared count has flags below it, and a high bit if counting is put off. */
#define SHARED_COUNT_SHIFT 2
#define DEFERRED_COUNT (INT64_MAX / 8)
#define LOWEST_ADDRESS 0x400000
#define MAX_COUNT (1 << 30)
/* From 3.14 the top 16 bits of the count's word are flags, of which few are in use. */
#define FLAGS_BESIDE_COUNT UINT64_C(0x00ff000000000000)

static const struct {
	const char *name;
	enum type_family family;
} families[] = {
	{ "float", FAMILY_FLOAT },
	{ "complex", FAMILY_FLOAT },
	{ "int", FAMILY_INT },
	{ "str", FAMILY_STR },
	{ "bytes", FAMILY_BYTES },
	{ "bytearray", FAMILY_BYTEARRAY },
	{ "array.array", FAMILY_ARRAY },
	{ "numpy.ndarray", FAMILY_NUMPY_ARRAY },
	{ "tuple", FAMILY_TUPLE },
	{ "list", FAMILY_LIST },
	{ "collections.deque", FAMILY_DEQUE },
	{ "dict", FAMILY_DICT },
	{ "frozendict", FAMILY_DICT },
	{ "set", FAMILY_SET },
	{ "frozenset", FAMILY_SET },
	{ "weakref", FAMILY_WEAK },
	{ "weakproxy", FAMILY_WEAK },
	{ "weakcallableproxy", FAMILY_WEAK },
	{ "weakref.ReferenceType", FAMILY_WEAK },
	{ "weakref.ProxyType", FAMILY_WEAK },
	{ "weakref.CallableProxyType", FAMILY_WEAK },
	{ "type", FAMILY_TYPE },
	{ "module", FAMILY_MODULE },
	{ "function", FAMILY_FUNCTION },
	{ "cell", FAMILY_CELL },
	{ "code", FAMILY_CODE },
	{ "generator", FAMILY_GENERATOR },
	{ "coroutine", FAMILY_GENERATOR },
	{ "async_generator", FAMILY_GENERATOR },
	{ "frame", FAMILY_FRAME },
};

struct object_types {
	const struct object_reader *reader, *names;
	uint64_t type_type;
	GPtrArray *all;
	GHashTable *by_address;
	const struct object_type *recent[RECENT_TYPES];
};

bool object_types_know_header(const struct cpython_version *version, const struct py_layout *py)
{
	return py->object_type == version->objects.shared_count + 8;
}

struct object_types *object_types_create(const struct object_reader *reader,
					 const struct object_reader *names)
{
	struct object_types *types = g_new0(struct object_types, 1);
	types->reader = reader;
	types->names = names;
	types->type_type = object_type(names, reader->py->code_type);
	types->all = g_ptr_array_new_with_free_func(g_free);
	types->by_address = g_hash_table_new(NULL, NULL);
	return types;
}

void object_types_destroy(struct object_types *types)
{
	g_ptr_array_unref(types->all);
	g_hash_table_unref(types->by_address);
	g_free(types);
}

static bool is_type(const struct object_types *types, uint64_t address)
{
	const struct object_reader *reader = types->reader;
	for (int i = 0; i < MAX_METATYPES && address && address % 8 == 0; i++) {
		address = object_type(reader, address);
		if (!(object_word(reader, address + reader->objects->type_flags) &
		      reader->objects->metatype_flag))
			return false;
		if (address == types->type_type)
			return true;
	}
	return false;
}

static char *c_name(const struct object_types *types, uint64_t type)
{
	const struct object_reader *names = types->names;
	return object_c_string(names, object_word(names, type + names->objects->type_name));
}

static void find_family(const struct object_types *types, struct object_type *type)
{
	g_autofree char *name = c_name(types, type->address);
	if (type->base && type->base->family) {
		type->family = type->base->family;
		type->family_size = MIN(type->base->family_size, type->size);
		type->is_ordered_dict = type->base->is_ordered_dict ||
					g_strcmp0(name, "collections.OrderedDict") == 0;
		return;
	}
	/* A class may be called "list" too. Only a type from C has its module in this name. */
	if (!name || (type->flags & types->reader->objects->heap_type_flag && !strchr(name, '.')))
		return;
	for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
		if (strcmp(name, families[i].name) == 0) {
			type->family = families[i].family;
			type->family_size = type->size;
		}
	}
}

static const struct object_type *add_type(struct object_types *types, uint64_t address,
					  const struct object_type *base)
{
	const struct object_reader *reader = types->reader;
	const struct object_layout *objects = reader->objects;
	struct object_type type = {
		.address = address,
		.index = types->all->len,
		.base = base,
		.flags = object_word(reader, address + objects->type_flags),
		.size = object_word(reader, address + objects->type_size),
		.item_size = object_word(reader, address + objects->type_item_size),
		.dict_offset = (int64_t)object_word(reader, address + objects->type_dict_offset),
		.weak_offset = (int64_t)object_word(reader, address + objects->type_weak_offset),
	};
	if (type.size < object_field(reader, 0, 0) || type.size > MAX_INSTANCE_BYTES ||
	    type.item_size > MAX_ITEM_BYTES || type.index == MAX_TYPES)
		return NULL;
	if (type.flags & objects->managed_dict_flag && type.flags & objects->heap_type_flag)
		type.shared_keys = object_word(reader, address + objects->type_shared_keys);
	type.prefix_bytes = (type.flags & objects->gc_flag ? objects->gc_head_bytes : 0) +
			    (type.flags & objects->preheader_flags ? MANAGED_POINTERS_BYTES : 0);
	find_family(types, &type);
	struct object_type *kept = g_memdup2(&type, sizeof(type));
	g_ptr_array_add(types->all, kept);
	g_hash_table_insert(types->by_address, GSIZE_TO_POINTER(address), kept);
	return kept;
}

/* Adds its bases first. */
static const struct object_type *learn(struct object_types *types, uint64_t address)
{
	uint64_t unknown[MAX_BASES];
	unsigned count = 0;
	const struct object_type *type = NULL;
	while (address &&
	       !(type = g_hash_table_lookup(types->by_address, GSIZE_TO_POINTER(address)))) {
		if (count == MAX_BASES || !is_type(types, address))
			return NULL;
		unknown[count++] = address;
		address = object_word(types->reader, address + types->reader->objects->type_base);
	}
	while (count && (type = add_type(types, unknown[--count], type)))
		continue;
	return type;
}

const struct object_type *object_types_find(struct object_types *types, uint64_t address)
{
	const struct object_type **recent = &types->recent[(address >> 4) % RECENT_TYPES];
	if (*recent && (*recent)->address == address)
		return *recent;
	const struct object_type *type = address % 8 ? NULL : learn(types, address);
	if (type)
		*recent = type;
	return type;
}

const struct object_type *object_types_at(const struct object_types *types, unsigned index)
{
	return types->all->pdata[index];
}

char *object_types_name(const struct object_types *types, const struct object_type *type)
{
	const struct object_reader *names = types->names;
	const struct object_layout *objects = names->objects;
	g_autofree char *name = c_name(types, type->address);
	if (!name || !name[0])
		return g_strdup("?");
	if (!(type->flags & objects->heap_type_flag) || strchr(name, '.'))
		return g_steal_pointer(&name);
	g_autoptr(GArray) items =
		object_dict_items(names, object_word(names, type->address + objects->type_dict),
				  ENTRIES_SEARCHED_FOR_MODULE);
	g_autofree char *module =
		object_string(names, object_find_item(names, items, "__module__"));
	g_autofree char *qualified = object_string(
		names, object_word(names, type->address + objects->type_qualified_name));
	bool has_module = module && strcmp(module, "builtins") != 0;
	return g_strconcat(has_module ? module : "", has_module ? "." : "",
			   qualified ? qualified : name, NULL);
}

static bool read_count_without_gil(const struct object_layout *objects, const uint64_t *header,
				   uint32_t *count)
{
	uint32_t local =
		(uint32_t)(header[objects->local_count / 8] >> objects->local_count % 8 * 8);
	int64_t shared = (int64_t)header[objects->shared_count / 8] >> SHARED_COUNT_SHIFT;
	int64_t sum = local + shared;
	if (local == UINT32_MAX ||
	    (sum > DEFERRED_COUNT - MAX_COUNT && sum < DEFERRED_COUNT + MAX_COUNT)) {
		*count = UNCOUNTED;
		return true;
	}
	*count = (uint32_t)sum;
	return sum >= 0 && sum < MAX_COUNT;
}

static bool read_count(const struct object_reader *reader, const uint64_t *header, uint32_t *count)
{
	if (reader->objects->shared_count)
		return read_count_without_gil(reader->objects, header, count);
	uint64_t word = reader->minor >= 14 ? header[0] & ~FLAGS_BESIDE_COUNT : header[0];
	*count = word > INT32_MAX ? UNCOUNTED : (uint32_t)word;
	return word <= (reader->minor >= 12 ? UINT32_MAX : INT32_MAX);
}

const struct object_type *object_types_identify(struct object_types *types, const uint64_t *header,
						uint32_t *count)
{
	uint64_t type = header[types->reader->py->object_type / 8];
	const struct object_type *found = type && read_count(types->reader, header, count)
						  ? object_types_find(types, type)
						  : NULL;
	/* A program at a fixed address has objects so low that a list of them looks like a header.
	 */
	bool is_address = found && *count >= LOWEST_ADDRESS && *count % 8 == 0 &&
			  object_types_find(types, object_type(types->reader, *count));
	return is_address ? NULL : found;
}
