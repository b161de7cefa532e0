#include "report/stacks/pprof.h"

#include <inttypes.h>
#include <math.h>

#include "profile/gzip.h"

/* Field numbers. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING,
	PROFILE_TIME_NANOS = 9,
	PROFILE_DURATION_NANOS,
	PROFILE_PERIOD_TYPE,
	PROFILE_PERIOD,
	PROFILE_COMMENT,
	PROFILE_DEFAULT_SAMPLE_TYPE
};
enum {
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES,
	SAMPLE_LABEL
};
enum {
	MAPPING_ID = 1,
	MAPPING_FILE = 5,
	MAPPING_HAS_FUNCTIONS = 7,
	MAPPING_HAS_FILES,
	MAPPING_HAS_LINES
};
enum {
	LOCATION_LINE = 4
};
enum {
	FUNCTION_FILE = 4
};

enum {
	WIRE_VARINT = 0,
	WIRE_BYTES = 2
};

#define ONLY_MAPPING 1
/* Any later time would not fit in 63 bits of nanoseconds. */
#define MAX_SECONDS 9e9

/* Each is also a name that weight_named() knows. */
static const char *const usual_types[] = { "cpu",   "wall",        "wait",
					   "await", "alloc_space", "inuse_space" };

struct encoder {
	const struct profile *profile;
	GString *message;
	GHashTable *strings;   /* to their indexes */
	GHashTable *functions; /* "NAME FILE", both as indexes, to their ids */
	struct weight types[G_N_ELEMENTS(usual_types) + 2];
	size_t type_count;
	bool names_tasks;
};

static void put_varint(GString *message, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		g_string_append_c(message, (char)(value | 0x80));
	g_string_append_c(message, (char)value);
}

static void put_integer(GString *message, unsigned field, uint64_t value)
{
	put_varint(message, field << 3 | WIRE_VARINT);
	put_varint(message, value);
}

/* Takes over `bytes`. */
static void put_bytes(GString *message, unsigned field, GString *bytes)
{
	put_varint(message, field << 3 | WIRE_BYTES);
	put_varint(message, bytes->len);
	g_string_append_len(message, bytes->str, (gssize)bytes->len);
	g_string_free(bytes, TRUE);
}

/*
 * Most messages begin with two integers: a ValueType's type and unit, a Label's key and text, a
 * Function's id and name, a Location's id and mapping, a Line's function and number.
 */
static GString *pair(uint64_t first, uint64_t second)
{
	GString *message = g_string_new(NULL);
	put_integer(message, 1, first);
	put_integer(message, 2, second);
	return message;
}

/* pprof prints strings to a terminal as they are, so they are made printable here. */
static guint string_index(struct encoder *encoder, const char *text)
{
	void *index = NULL;
	if (!g_hash_table_lookup_extended(encoder->strings, text, NULL, &index)) {
		index = GUINT_TO_POINTER(g_hash_table_size(encoder->strings));
		g_hash_table_insert(encoder->strings, g_strdup(text), index);
		g_autofree char *safe = printable(text);
		put_bytes(encoder->message, PROFILE_STRING, g_string_new(safe));
	}
	return GPOINTER_TO_UINT(index);
}

static GString *string_pair(struct encoder *encoder, const char *first, const char *second)
{
	guint first_index = string_index(encoder, first);
	return pair(first_index, string_index(encoder, second));
}

static void put_comment(struct encoder *encoder, const char *format, ...) G_GNUC_PRINTF(2, 3);
static void put_comment(struct encoder *encoder, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	put_integer(encoder->message, PROFILE_COMMENT, string_index(encoder, text));
}

/* Returns the name that it goes by: a weight is never there twice. */
static const char *add_type(struct encoder *encoder, const char *name, struct weight weight)
{
	static const char *const units[] = {
		[UNIT_SECONDS] = "nanoseconds", [UNIT_MB] = "bytes", [UNIT_COUNT] = "count"
	};
	weight.name = name;
	for (size_t i = 0; i < encoder->type_count; i++)
		if (encoder->types[i].metrics == weight.metrics)
			return encoder->types[i].name;
	encoder->types[encoder->type_count++] = weight;
	put_bytes(encoder->message, PROFILE_SAMPLE_TYPE,
		  string_pair(encoder, name, units[weight_unit(weight)]));
	const char *caveat = weight_caveat(weight, encoder->profile);
	if (caveat)
		put_comment(encoder, "%s is %s.", name, caveat);
	return name;
}

static uint64_t nanoseconds(double seconds)
{
	return (uint64_t)llround(MIN(seconds, MAX_SECONDS) * NS_PER_SEC);
}

static void put_usual_types(struct encoder *encoder, struct weight chosen)
{
	for (size_t i = 0; i < G_N_ELEMENTS(usual_types); i++)
		add_type(encoder, usual_types[i], weight_named(usual_types[i]));
	if (encoder->profile->has_gpu)
		add_type(encoder, "gpu", weight_named("gpu"));
	put_integer(encoder->message, PROFILE_DEFAULT_SAMPLE_TYPE,
		    string_index(encoder, add_type(encoder, chosen.name, chosen)));
}

static void put_header(struct encoder *encoder, const char *period_type, const char *period_unit)
{
	const struct profile *profile = encoder->profile;
	GString *message = encoder->message;
	bool is_timed = strcmp(period_unit, "nanoseconds") == 0;
	put_integer(message, PROFILE_TIME_NANOS, nanoseconds(profile->start_epoch_sec));
	put_integer(message, PROFILE_DURATION_NANOS, nanoseconds(profile->elapsed_sec));
	put_bytes(message, PROFILE_PERIOD_TYPE, string_pair(encoder, period_type, period_unit));
	put_integer(message, PROFILE_PERIOD,
		    is_timed ? nanoseconds(profile->environment.sampling_period_sec) : 1);

	/* Without these flags, pprof would look for a binary to take symbols from. */
	GString *mapping = g_string_new(NULL);
	put_integer(mapping, MAPPING_ID, ONLY_MAPPING);
	put_integer(mapping, MAPPING_FILE,
		    string_index(encoder, profile->program ? profile->program : "python"));
	put_integer(mapping, MAPPING_HAS_FUNCTIONS, true);
	put_integer(mapping, MAPPING_HAS_FILES, true);
	put_integer(mapping, MAPPING_HAS_LINES, true);
	put_bytes(message, PROFILE_MAPPING, mapping);
}

static void put_trust(struct encoder *encoder)
{
	const struct trust *trust = &encoder->profile->trust;
	if (!encoder->profile->has_memory)
		put_comment(encoder, "Allocations were not profiled.");
	for (guint i = 0; i < trust->losses->len; i++) {
		const struct loss *loss = &g_array_index(trust->losses, struct loss, i);
		if (loss->count)
			put_comment(encoder, "Lost: %" PRIu64 " %s.", loss->count, loss->cause);
	}
	for (guint i = 0; i < trust->notes->len; i++)
		put_comment(encoder, "%s", (char *)trust->notes->pdata[i]);
}

/* It has no system name: pprof would take "<module>" for a C++ template, and strip it. */
static guint function_id(struct encoder *encoder, const struct frame *frame)
{
	guint name = string_index(encoder, frame->function);
	guint file = string_index(encoder, frame->file);
	g_autofree char *key = g_strdup_printf("%u %u", name, file);
	guint id = GPOINTER_TO_UINT(g_hash_table_lookup(encoder->functions, key));
	if (id)
		return id;
	id = g_hash_table_size(encoder->functions) + 1;
	g_hash_table_insert(encoder->functions, g_steal_pointer(&key), GUINT_TO_POINTER(id));
	GString *function = pair(id, name);
	put_integer(function, FUNCTION_FILE, file);
	put_bytes(encoder->message, PROFILE_FUNCTION, function);
	return id;
}

static void put_location(struct encoder *encoder, guint frame_index, const struct frame *frame)
{
	GString *location = pair(frame_index + UINT64_C(1), ONLY_MAPPING);
	put_bytes(location, LOCATION_LINE, pair(function_id(encoder, frame), frame->line));
	put_bytes(encoder->message, PROFILE_LOCATION, location);
}

static void put_labels(struct encoder *encoder, GString *sample, const struct task *task,
		       const char *name_key, const char *id_key)
{
	g_autofree char *id = g_strdup_printf("%u", task->id);
	put_bytes(sample, SAMPLE_LABEL, string_pair(encoder, name_key, task->name));
	put_bytes(sample, SAMPLE_LABEL, string_pair(encoder, id_key, id));
}

/* Takes over `locations`. */
static GString *new_sample(const struct encoder *encoder, GString *locations,
			   const struct figures *figures)
{
	GString *values = g_string_new(NULL);
	for (size_t i = 0; i < encoder->type_count; i++)
		put_varint(values,
			   (uint64_t)weight_as_integer(encoder->types[i], figures, NS_PER_SEC));
	GString *sample = g_string_new(NULL);
	put_bytes(sample, SAMPLE_LOCATIONS, locations);
	put_bytes(sample, SAMPLE_VALUES, values);
	return sample;
}

static bool has_unattributed(const struct encoder *encoder)
{
	const struct figures *figures = &encoder->profile->unattributed;
	for (size_t i = 0; i < encoder->type_count; i++)
		if (weight_of(encoder->types[i], figures) > 0)
			return true;
	return figures->of[PEAK_MB] > 0;
}

static void put_unattributed(struct encoder *encoder)
{
	guint index = encoder->profile->frames->len + 1;
	put_location(encoder, index, &(struct frame){ .file = "", .function = UNATTRIBUTED_FRAME });
	GString *locations = g_string_new(NULL);
	put_varint(locations, index + UINT64_C(1));
	put_bytes(encoder->message, PROFILE_SAMPLE,
		  new_sample(encoder, locations, &encoder->profile->unattributed));
}

static void put_sample(struct encoder *encoder, const struct stack *stack)
{
	const struct profile *profile = encoder->profile;
	GString *locations = g_string_new(NULL);
	for (guint i = stack->frames->len; i-- > 0;)
		put_varint(locations, g_array_index(stack->frames, uint32_t, i) + UINT64_C(1));
	if (!stack->frames->len)
		put_varint(locations, profile->frames->len + UINT64_C(1));

	GString *sample = new_sample(encoder, locations, &stack->figures);
	if (encoder->names_tasks) {
		const struct task *thread =
			&g_array_index(profile->threads, struct task, stack->thread);
		put_labels(encoder, sample,
			   &g_array_index(profile->processes, struct task, thread->process),
			   "process", "pid");
		put_labels(encoder, sample, thread, "thread", "tid");
	}
	const struct operation *operation = stack_operation(profile, stack);
	if (operation) {
		put_bytes(sample, SAMPLE_LABEL, string_pair(encoder, "operation", operation->name));
		put_bytes(sample, SAMPLE_LABEL,
			  string_pair(encoder, "operation_kind",
				      operation_kind_names[operation->kind]));
	}
	put_bytes(encoder->message, PROFILE_SAMPLE, sample);
}

static struct encoder start(const struct profile *profile)
{
	struct encoder encoder = {
		.profile = profile,
		.message = g_string_new(NULL),
		.strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.functions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
	};
	string_index(&encoder, ""); /* the format wants it first */
	return encoder;
}

/* Adds the stacks, and frees the encoder's parts. */
static GBytes *finish(struct encoder *encoder)
{
	const struct profile *profile = encoder->profile;
	for (guint i = 0; i < profile->frames->len; i++)
		put_location(encoder, i, profile_frame(profile, i));
	put_location(encoder, profile->frames->len,
		     &(struct frame){ .file = "", .function = NO_FRAMES });
	for (guint i = 0; i < profile->stacks->len; i++)
		put_sample(encoder, &g_array_index(profile->stacks, struct stack, i));
	if (has_unattributed(encoder))
		put_unattributed(encoder);
	GBytes *packed = gzip_bytes(encoder->message->str, encoder->message->len);
	g_string_free(encoder->message, TRUE);
	g_hash_table_unref(encoder->strings);
	g_hash_table_unref(encoder->functions);
	return packed;
}

void pprof_write(const struct profile *profile, const struct report_style *style, FILE *out)
{
	struct encoder encoder = start(profile);
	encoder.names_tasks = true;
	put_usual_types(&encoder, weight_or_cpu(style->weight));
	put_header(&encoder, "cpu", "nanoseconds");
	put_trust(&encoder);
	g_autoptr(GBytes) packed = finish(&encoder);
	fwrite(g_bytes_get_data(packed, NULL), 1, g_bytes_get_size(packed), out);
	if (style->weight.metrics)
		weight_say_if_empty(style->weight, profile);
}

GBytes *pprof_of_one_weight(const struct profile *profile, struct weight weight,
			    const struct pprof_type *type)
{
	struct encoder encoder = start(profile);
	add_type(&encoder, type->name, weight);
	put_header(&encoder, type->period_type, type->period_unit);
	return finish(&encoder);
}
