#include "profile/json/reader.h"

/* Far above any real figure, and low enough that sums and conversions to integers are safe. */
#define MAX_FIGURE 1e18

void reader_require(struct reader *reader, bool holds, const char *field)
{
	if (!holds && !reader->faulty_field)
		reader->faulty_field = field;
}

void read_member(struct reader *reader, const struct long_member *members, const char *key,
		 json_t *object)
{
	const struct long_member *member = members;
	while (member->key && strcmp(member->key, key) != 0)
		member++;
	if (member->read_value) {
		member->read_value(reader);
	} else if (member->take_element && input_enter_array(reader->input)) {
		while (input_next_element(reader->input)) {
			json_auto_t *element = input_value(reader->input);
			if (!reader->faulty_field)
				member->take_element(reader, element);
		}
	} else {
		json_object_set_new_nocheck(object, key, input_value(reader->input));
		return;
	}
	json_object_set_new_nocheck(object, key, json_array());
}

json_t *read_object(struct reader *reader, const struct long_member *members)
{
	if (!input_enter_object(reader->input))
		return input_value(reader->input);
	json_t *object = json_object();
	for (json_t *key = NULL; (key = input_next_key(reader->input)); json_decref(key))
		read_member(reader, members, json_string_value(key), object);
	return object;
}

json_t *field_of_type(struct reader *reader, const json_t *object, const char *key, json_type type)
{
	json_t *value = json_object_get(object, key);
	bool fits = value && json_typeof(value) == type;
	reader_require(reader, fits, key);
	return fits ? value : NULL;
}

static double number_up_to(struct reader *reader, const json_t *value, const char *field,
			   double limit)
{
	double number = json_number_value(value);
	bool fits = json_is_number(value) && number >= 0 && number <= limit;
	reader_require(reader, fits, field);
	return fits ? number : 0;
}

double checked_number(struct reader *reader, const json_t *value, const char *field)
{
	return number_up_to(reader, value, field, MAX_FIGURE);
}

uint32_t checked_index(struct reader *reader, const json_t *value, const char *field)
{
	return (uint32_t)number_up_to(reader, value, field, UINT32_MAX);
}

double field_number(struct reader *reader, const json_t *object, const char *key)
{
	return checked_number(reader, json_object_get(object, key), key);
}

uint32_t field_index(struct reader *reader, const json_t *object, const char *key)
{
	return checked_index(reader, json_object_get(object, key), key);
}

bool field_flag(const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);
	return json_is_true(value);
}

char *field_string(struct reader *reader, const json_t *object, const char *key)
{
	const json_t *value = field_of_type(reader, object, key, JSON_STRING);
	return g_strdup(value ? json_string_value(value) : "");
}

char *field_optional_string(const json_t *object, const char *key)
{
	return g_strdup(json_string_value(json_object_get(object, key)));
}

void field_strings(struct reader *reader, const json_t *object, const char *key, GPtrArray *strings)
{
	const json_t *array = field_of_type(reader, object, key, JSON_ARRAY);
	for (size_t i = 0; i < json_array_size(array); i++) {
		const char *text = json_string_value(json_array_get(array, i));
		reader_require(reader, text != NULL, key);
		g_ptr_array_add(strings, g_strdup(text ? text : ""));
	}
}

void field_points(struct reader *reader, const json_t *object, const char *key, GArray *points)
{
	const json_t *array = field_of_type(reader, object, key, JSON_ARRAY);
	for (size_t i = 0; i < json_array_size(array); i++) {
		const json_t *pair = json_array_get(array, i);
		struct point point = { (int64_t)checked_number(reader, json_array_get(pair, 0),
							       key),
				       checked_number(reader, json_array_get(pair, 1), key) };
		g_array_append_val(points, point);
	}
}

GArray *field_frames(struct reader *reader, const json_t *object)
{
	const json_t *indexes = field_of_type(reader, object, "frames", JSON_ARRAY);
	guint count = (guint)json_array_size(indexes);
	GArray *frames = g_array_set_size(g_array_new(FALSE, FALSE, sizeof(uint32_t)), count);
	for (guint i = 0; i < count; i++)
		g_array_index(frames, uint32_t, i) =
			checked_index(reader, json_array_get(indexes, i), "frames");
	return frames;
}

/* A metric that is absent is zero: sparse rows leave zeros out, and later releases add metrics. */
bool field_figures(struct reader *reader, json_t *object, struct figures *figures)
{
	bool any = false;
	const char *key = NULL;
	const json_t *value = NULL;
	json_object_foreach (object, key, value) {
		enum metric metric = metric_named(key);
		if (metric == METRICS)
			continue;
		figures->of[metric] = checked_number(reader, value, metric_table[metric].name);
		any |= figures->of[metric] > 0;
	}
	return any;
}
