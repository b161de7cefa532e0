#include "record/push/otlp_request.h"

#include <math.h>

#include "record/push/excerpt.h"
#include "record/push/labels.h"
#include "record/push/otlp.pb-c.h"
#include "record/push/protocol.h"
#include "version.h"

#define ID_WORDS 4

/* Pyroscope names a profile after its period's type, but knows off_cpu only with no period. */
static const struct measure {
	const char *weight, *type, *unit, *period_type;
} measures[] = {
	{ "cpu", "cpu", "nanoseconds", "cpu" },
	{ "wait", "off_cpu", "nanoseconds", NULL },
	{ "allocated", "alloc_space", "bytes", "space" },
	{ "in-use", "inuse_space", "bytes", "space" },
};

/* One of the dictionary's, in which no entry comes twice. */
struct table {
	GPtrArray *entries;
	GHashTable *indexes; /* from an entry's bytes */
};

struct builder {
	GPtrArray *memory; /* all that the request points to */
	struct table strings, functions, locations, attributes, stacks;
};

static void *keep(struct builder *builder, const void *bytes, size_t size)
{
	void *copy = g_memdup2(bytes, size);
	g_ptr_array_add(builder->memory, copy);
	return copy;
}

static void *new_message(struct builder *builder, const ProtobufCMessageDescriptor *descriptor)
{
	void *message = g_malloc(descriptor->sizeof_message);
	protobuf_c_message_init(descriptor, message);
	g_ptr_array_add(builder->memory, message);
	return message;
}

/* Takes over the key. */
static int32_t intern(struct table *table, GBytes *key, void *entry)
{
	void *index = GUINT_TO_POINTER(table->entries->len);
	if (g_hash_table_lookup_extended(table->indexes, key, NULL, &index)) {
		g_bytes_unref(key);
		return GPOINTER_TO_INT(index);
	}
	g_hash_table_insert(table->indexes, key, GUINT_TO_POINTER(table->entries->len));
	g_ptr_array_add(table->entries, entry);
	return (int32_t)table->entries->len - 1;
}

static int32_t message_index(struct table *table, ProtobufCMessage *message)
{
	return intern(table, protocol_pack(message), message);
}

static int32_t string_index(struct builder *builder, const char *text)
{
	GBytes *key = g_bytes_new(text, strlen(text) + 1);
	return intern(&builder->strings, key, (void *)g_bytes_get_data(key, NULL));
}

static Otlp__Value *new_value(struct builder *builder, const char *text)
{
	Otlp__Value *value = new_message(builder, &otlp__value__descriptor);
	value->text = keep(builder, text, strlen(text) + 1);
	return value;
}

static int32_t attribute_index(struct builder *builder, const char *key, const char *text)
{
	Otlp__Attribute *attribute = new_message(builder, &otlp__attribute__descriptor);
	attribute->key_index = string_index(builder, key);
	attribute->value = new_value(builder, text);
	return message_index(&builder->attributes, &attribute->base);
}

static int32_t location_index(struct builder *builder, const struct frame *frame)
{
	Otlp__Function *function = new_message(builder, &otlp__function__descriptor);
	function->name_index = string_index(builder, frame->function);
	function->file_index = string_index(builder, frame->file);
	Otlp__Line *line = new_message(builder, &otlp__line__descriptor);
	line->function_index = message_index(&builder->functions, &function->base);
	line->line = frame->line;
	Otlp__Location *location = new_message(builder, &otlp__location__descriptor);
	location->lines = keep(builder, &line, sizeof(line));
	location->n_lines = 1;
	return message_index(&builder->locations, &location->base);
}

/* `locations` has one for each frame of the excerpt. */
static int32_t stack_index(struct builder *builder, const GArray *frames, const int32_t *locations)
{
	Otlp__Stack *stack = new_message(builder, &otlp__stack__descriptor);
	stack->location_indexes = keep(builder, frames->data, frames->len * sizeof(int32_t));
	for (guint i = frames->len; i-- > 0;)
		stack->location_indexes[stack->n_location_indexes++] =
			locations[g_array_index(frames, uint32_t, i)];
	return message_index(&builder->stacks, &stack->base);
}

static void label_sample(struct builder *builder, Otlp__Sample *sample,
			 const struct operation *operation, const char *caveat)
{
	int32_t indexes[3];
	size_t count = 0;
	if (operation) {
		indexes[count++] = attribute_index(builder, "operation", operation->name);
		indexes[count++] = attribute_index(builder, "operation_kind",
						   operation_kind_names[operation->kind]);
	}
	if (caveat)
		indexes[count++] = attribute_index(builder, "caveat", caveat);
	sample->attribute_indexes = keep(builder, indexes, count * sizeof(*indexes));
	sample->n_attribute_indexes = count;
}

static Otlp__ValueType *new_type(struct builder *builder, const char *name, const char *unit)
{
	Otlp__ValueType *type = new_message(builder, &otlp__value_type__descriptor);
	type->type_index = string_index(builder, name);
	type->unit_index = string_index(builder, unit);
	return type;
}

static Otlp__Profile *new_header(struct builder *builder, const struct profile *excerpt,
				 const struct measure *measure)
{
	Otlp__Profile *profile = new_message(builder, &otlp__profile__descriptor);
	profile->sample_type = new_type(builder, measure->type, measure->unit);
	profile->start_ns = (uint64_t)llround(excerpt->start_epoch_sec * NS_PER_SEC);
	profile->duration_ns = (uint64_t)llround(excerpt->elapsed_sec * NS_PER_SEC);
	if (measure->period_type) {
		profile->period_type = new_type(builder, measure->period_type, measure->unit);
		profile->period =
			strcmp(measure->period_type, "cpu") == 0
				? llround(excerpt->environment.sampling_period_sec * NS_PER_SEC)
				: 1;
	}
	uint32_t id[ID_WORDS];
	for (size_t i = 0; i < ID_WORDS; i++)
		id[i] = g_random_int();
	profile->id = (ProtobufCBinaryData){ sizeof(id), keep(builder, id, sizeof(id)) };
	return profile;
}

/* Returns NULL if there is none of that measure. */
static Otlp__Profile *new_profile(struct builder *builder, const struct profile *whole,
				  const struct measure *measure)
{
	struct weight weight = weight_named(measure->weight);
	struct profile *excerpt = excerpt_create(whole, weight);
	if (!excerpt)
		return NULL;
	g_autofree int32_t *locations = g_new(int32_t, excerpt->frames->len);
	for (guint i = 0; i < excerpt->frames->len; i++)
		locations[i] = location_index(builder, profile_frame(excerpt, i));

	const char *caveat = weight_caveat(weight, whole);
	Otlp__Profile *profile = new_header(builder, excerpt, measure);
	profile->samples = g_new(Otlp__Sample *, excerpt->stacks->len);
	g_ptr_array_add(builder->memory, profile->samples);
	for (guint i = 0; i < excerpt->stacks->len; i++) {
		const struct stack *stack = &g_array_index(excerpt->stacks, struct stack, i);
		int64_t value = weight_as_integer(weight, &stack->figures, NS_PER_SEC);
		Otlp__Sample *sample = new_message(builder, &otlp__sample__descriptor);
		sample->stack_index = stack_index(builder, stack->frames, locations);
		label_sample(builder, sample, stack_operation(excerpt, stack), caveat);
		sample->values = keep(builder, &value, sizeof(value));
		sample->n_values = 1;
		profile->samples[profile->n_samples++] = sample;
	}
	profile_destroy(excerpt);
	return profile;
}

static Otlp__Resource *new_resource(struct builder *builder, const GArray *labels)
{
	Otlp__Resource *resource = new_message(builder, &otlp__resource__descriptor);
	resource->attributes = g_new(Otlp__KeyValue *, labels->len);
	g_ptr_array_add(builder->memory, resource->attributes);
	for (guint i = 0; i < labels->len; i++) {
		const struct label *label = &g_array_index(labels, struct label, i);
		Otlp__KeyValue *pair = new_message(builder, &otlp__key_value__descriptor);
		pair->key = (char *)label->key;
		pair->value = new_value(builder, label->value);
		resource->attributes[resource->n_attributes++] = pair;
	}
	return resource;
}

static Otlp__Dictionary *new_dictionary(struct builder *builder)
{
	Otlp__Dictionary *dictionary = new_message(builder, &otlp__dictionary__descriptor);
	Otlp__Unused *unused = new_message(builder, &otlp__unused__descriptor);
	dictionary->mappings = dictionary->links = keep(builder, &unused, sizeof(unused));
	dictionary->n_mappings = dictionary->n_links = 1;
	dictionary->strings = (char **)builder->strings.entries->pdata;
	dictionary->n_strings = builder->strings.entries->len;
	dictionary->functions = (Otlp__Function **)builder->functions.entries->pdata;
	dictionary->n_functions = builder->functions.entries->len;
	dictionary->locations = (Otlp__Location **)builder->locations.entries->pdata;
	dictionary->n_locations = builder->locations.entries->len;
	dictionary->attributes = (Otlp__Attribute **)builder->attributes.entries->pdata;
	dictionary->n_attributes = builder->attributes.entries->len;
	dictionary->stacks = (Otlp__Stack **)builder->stacks.entries->pdata;
	dictionary->n_stacks = builder->stacks.entries->len;
	return dictionary;
}

static GBytes *pack_request(struct builder *builder, const GPtrArray *profiles,
			    const GArray *labels)
{
	Otlp__Scope scope = OTLP__SCOPE__INIT;
	scope.name = "scalene-bpf";
	scope.version = SCALENE_BPF_VERSION;
	Otlp__ScopeProfiles in_scope = OTLP__SCOPE_PROFILES__INIT;
	in_scope.scope = &scope;
	in_scope.profiles = (Otlp__Profile **)profiles->pdata;
	in_scope.n_profiles = profiles->len;
	Otlp__ResourceProfiles in_resource = OTLP__RESOURCE_PROFILES__INIT;
	in_resource.resource = new_resource(builder, labels);
	in_resource.scopes = &(Otlp__ScopeProfiles *){ &in_scope };
	in_resource.n_scopes = 1;
	Otlp__Request request = OTLP__REQUEST__INIT;
	request.resources = &(Otlp__ResourceProfiles *){ &in_resource };
	request.n_resources = 1;
	request.dictionary = new_dictionary(builder);
	return protocol_pack(&request.base);
}

/* With a descriptor, it gets that kind of message, empty, as its entry 0. */
static void table_init(struct builder *builder, struct table *table,
		       const ProtobufCMessageDescriptor *descriptor)
{
	table->entries = g_ptr_array_new();
	table->indexes = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
					       (GDestroyNotify)g_bytes_unref, NULL);
	if (descriptor)
		message_index(table, new_message(builder, descriptor));
}

static void table_clear(struct table *table)
{
	g_ptr_array_unref(table->entries);
	g_hash_table_unref(table->indexes);
}

void otlp_request_encode(const struct profile *profile, const GArray *labels, GPtrArray *bodies)
{
	g_autoptr(GPtrArray) memory = g_ptr_array_new_with_free_func(g_free);
	struct builder builder = { .memory = memory };
	table_init(&builder, &builder.strings, NULL);
	string_index(&builder, "");
	table_init(&builder, &builder.functions, &otlp__function__descriptor);
	table_init(&builder, &builder.locations, &otlp__location__descriptor);
	table_init(&builder, &builder.attributes, &otlp__attribute__descriptor);
	table_init(&builder, &builder.stacks, &otlp__stack__descriptor);

	g_autoptr(GPtrArray) profiles = g_ptr_array_new();
	for (size_t i = 0; i < G_N_ELEMENTS(measures); i++) {
		Otlp__Profile *one = new_profile(&builder, profile, &measures[i]);
		if (one)
			g_ptr_array_add(profiles, one);
	}
	if (profiles->len)
		g_ptr_array_add(bodies, pack_request(&builder, profiles, labels));
	table_clear(&builder.strings);
	table_clear(&builder.functions);
	table_clear(&builder.locations);
	table_clear(&builder.attributes);
	table_clear(&builder.stacks);
}
