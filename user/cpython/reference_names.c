#include "cpython/reference_names.h"

#include <inttypes.h>

#include "cpython/frame_values.h"

#define MAX_NAMES 100000
#define MAX_MEMBERS 4096

/* A PyMemberDef, and the two kinds of member that are objects. The stable ABI fixes them. */
struct member {
	uint64_t name;
	int32_t kind;
	uint64_t offset, flags, documentation;
};
#define MEMBER_IS_OBJECT 6
#define MEMBER_IS_SLOT 16

struct naming {
	struct reference_visitor visitor;
	const struct object_reader *reader;
	const struct object *object;
	GHashTable *steps;
	uint64_t slots_seen;
};

static struct step *unnamed_step(const struct naming *naming, uint64_t target)
{
	struct step *step = g_hash_table_lookup(naming->steps, GSIZE_TO_POINTER(target));
	return step && !step->text ? step : NULL;
}

static void name_step(const struct naming *naming, uint64_t target, const char *text,
		      enum step_kind kind, enum role role)
{
	struct step *step = unnamed_step(naming, target);
	if (step)
		*step = (struct step){ target, g_strdup(text), kind, role };
}

static void name_field(const struct naming *naming, unsigned offset, const char *text,
		       enum step_kind kind, enum role role)
{
	name_step(naming, object_word(naming->reader, naming->object->address + offset), text, kind,
		  role);
}

/* setattr() takes any string, and a program may keep its data that way. */
static bool is_identifier(const char *text)
{
	for (const char *at = text; at && *at; at = g_utf8_next_char(at))
		if (*at != '_' &&
		    !(at == text ? g_unichar_isalpha : g_unichar_isalnum)(g_utf8_get_char(at)))
			return false;
	return text && text[0];
}

static void name_variable(const struct naming *naming, uint64_t target, const char *before,
			  uint64_t name)
{
	if (!unnamed_step(naming, target))
		return;
	g_autofree char *word = object_string(naming->reader, name);
	g_autofree char *text = g_strconcat(before, ".", word, NULL);
	if (is_identifier(word))
		name_step(naming, target, text, STEP_NAMED, ROLE_PLAIN);
}

/* Takes over the array of struct object_item. */
static void name_items(const struct naming *naming, const char *before, GArray *items)
{
	for (guint i = 0; i < items->len; i++) {
		struct object_item item = g_array_index(items, struct object_item, i);
		name_variable(naming, item.value, before, item.key);
	}
	g_array_unref(items);
}

static void name_members(const struct naming *naming, const struct object_type *type)
{
	const struct object_reader *reader = naming->reader;
	uint64_t address = object_word(reader, type->address + reader->objects->type_members);
	struct member member;
	for (int i = 0; address && i < MAX_MEMBERS &&
			object_read(reader, address, &member, sizeof(member)) && member.name;
	     i++, address += sizeof(member)) {
		if ((member.kind != MEMBER_IS_OBJECT && member.kind != MEMBER_IS_SLOT) ||
		    member.offset >= naming->object->room)
			continue;
		uint64_t target = object_word(reader, naming->object->address + member.offset);
		g_autofree char *name =
			unnamed_step(naming, target) ? object_c_string(reader, member.name) : NULL;
		g_autofree char *text = g_strconcat(".", name, NULL);
		if (name && is_identifier(name))
			name_step(naming, target, text, STEP_NAMED,
				  strcmp(name, "__globals__") == 0 ? ROLE_NAMESPACE : ROLE_PLAIN);
	}
}

/* The variables of a closure are the last of its code's. */
static void name_cells(const struct naming *naming, uint64_t function)
{
	const struct object_reader *reader = naming->reader;
	const __u16 *tuples = reader->objects->code_variables;
	uint64_t code = object_word(reader, function + reader->objects->function_code);
	g_autoptr(GArray) names = object_tuple_items(
		reader, object_word(reader, code + (tuples[2] ? tuples[2] : tuples[0])),
		MAX_VARIABLES);
	g_autoptr(GArray) cells = object_tuple_items(reader, naming->object->address, names->len);
	for (guint i = 0; i < cells->len; i++)
		name_variable(naming, g_array_index(cells, uint64_t, i), "",
			      g_array_index(names, uint64_t, names->len - cells->len + i));
}

char *reference_names_function(const struct object_reader *reader, uint64_t frame)
{
	uint64_t code = object_word(reader, frame + reader->py->frame_code) & ~STACKREF_TAG_BITS;
	char *name = object_string(reader, object_word(reader, code + reader->py->code_name));
	return name ? name : g_strdup("?");
}

static void name_locals(const struct naming *naming, uint64_t frame)
{
	g_autofree char *function = reference_names_function(naming->reader, frame);
	g_autofree char *call = g_strdup_printf(".%s()", function);
	name_items(naming, call, frame_variables(naming->reader, frame));
}

static bool count_slots(struct reference_visitor *visitor, const uint64_t *addresses, size_t count,
			enum certainty certainty)
{
	struct naming *naming = (struct naming *)visitor;
	const struct object_reader *reader = naming->reader;
	enum type_family family = naming->object->type->family;
	for (size_t i = 0; certainty == CERTAIN && i < count; i++) {
		/* Removed entries do not count, and nor do the empty slots of a set. */
		if (!addresses[i])
			continue;
		uint64_t slot = naming->slots_seen++;
		if (!unnamed_step(naming, addresses[i]))
			continue;
		bool has_pairs = family == FAMILY_DICT &&
				 !object_word(reader, object_field(reader, naming->object->address,
								   DICT_VALUES));
		g_autofree char *text = g_strdup_printf(
			"%s[%s%" PRIu64 "]", has_pairs && slot % 2 == 0 ? ".keys()" : "",
			family == FAMILY_DICT || family == FAMILY_SET ? "#" : "",
			has_pairs ? slot / 2 : slot);
		name_step(naming, addresses[i], text, STEP_POSITION, ROLE_PLAIN);
	}
	return true;
}

static void ignore_buffer(struct reference_visitor *visitor, struct buffer buffer)
{
}

static void name_by_family(struct naming *naming)
{
	const struct object_reader *reader = naming->reader;
	const struct object_layout *objects = reader->objects;
	uint64_t address = naming->object->address;
	switch (naming->object->type->family) {
	case FAMILY_FUNCTION:
		name_field(naming, objects->function_closure, ".<closure>", STEP_INTERNAL,
			   ROLE_CLOSURE);
		name_field(naming, objects->function_code, ".__code__", STEP_NAMED, ROLE_PLAIN);
		name_field(naming, objects->function_defaults, ".__defaults__", STEP_NAMED,
			   ROLE_PLAIN);
		name_field(naming, objects->function_keyword_defaults, ".__kwdefaults__",
			   STEP_INTERNAL, ROLE_NAMESPACE);
		break;
	case FAMILY_CELL:
		name_field(naming, objects->cell_value, "", STEP_NAMED, ROLE_PLAIN);
		break;
	case FAMILY_GENERATOR:
		if (reader->py->gen_state)
			name_locals(naming, address + reader->py->gen_frame);
		else
			name_field(naming, reader->py->gen_frame, "", STEP_INTERNAL, ROLE_PLAIN);
		break;
	case FAMILY_FRAME:
		/* From 3.11 the object leads to the frame itself, in the word after f_back. */
		name_locals(naming, reader->minor >= 11
					    ? object_word(reader, object_field(reader, address, 1))
					    : address);
		break;
	case FAMILY_TUPLE:
	case FAMILY_LIST:
	case FAMILY_DEQUE:
	case FAMILY_DICT:
	case FAMILY_SET:
		references_visit(reader, naming->object, &naming->visitor);
		break;
	default:
		break;
	}
}

void reference_names_find(const struct object_reader *reader, const struct object *object,
			  enum role role, uint64_t owner, GHashTable *steps)
{
	struct naming naming = { { count_slots, ignore_buffer }, reader, object, steps, 0 };
	const struct object_type *type = object->type;
	if (role == ROLE_NAMESPACE && type->family == FAMILY_DICT)
		name_items(&naming, "", object_dict_items(reader, object->address, MAX_NAMES));
	if (role == ROLE_CLOSURE && type->family == FAMILY_TUPLE)
		name_cells(&naming, owner);
	name_step(&naming, references_instance_dict(reader, object), "", STEP_INTERNAL,
		  ROLE_NAMESPACE);
	name_step(&naming, type->address, ".__class__", STEP_NAMED, ROLE_PLAIN);
	if (type->flags & reader->objects->managed_dict_flag)
		name_items(&naming, "", object_attributes(reader, object->address));
	/* A closure and a frame are members too, but their variables have better names. */
	if (type->family == FAMILY_FUNCTION || type->family == FAMILY_GENERATOR)
		name_by_family(&naming);
	for (; type; type = type->base)
		name_members(&naming, type);
	name_by_family(&naming);
}
