#include "gate/operations.h"

/* These stand for all imports, and for the stacks that have no frame to go by. */
static const char importing, unplaced;

struct pairing {
	const struct run_set *sides;
	GPtrArray *subjects;
	GHashTable *by_name;
	GHashTable *functions; /* struct named_function -> struct subject */
	GStringChunk *names; /* of functions that are not in scope, so that each has one address */
};

static void operation_destroy(void *data)
{
	struct subject *subject = data;
	g_hash_table_unref(subject->parts->by_function);
	g_hash_table_unref(subject->parts->by_entry);
	g_free(subject->parts);
	g_free(subject->runs);
	g_free(subject);
}

static struct subject *subject_for(struct pairing *pairing, const char *kind, const char *name)
{
	g_autofree char *key = g_strconcat(kind, " ", name, NULL);
	struct subject *subject = g_hash_table_lookup(pairing->by_name, key);
	if (subject)
		return subject;
	const struct run_set *new = &pairing->sides[NEW];
	subject = g_new0(struct subject, 1);
	subject->code = (struct code_name){ .function = name, .operation = kind };
	subject->runs = g_new0(struct amounts, new->first + new->runs->len);
	subject->parts = g_new0(struct operation_parts, 1);
	subject->parts->by_function = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	subject->parts->by_entry = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_hash_table_insert(pairing->by_name, g_steal_pointer(&key), subject);
	g_ptr_array_add(pairing->subjects, subject);
	return subject;
}

static void add_runs(struct pairing *pairing, enum side name)
{
	const struct run_set *side = &pairing->sides[name];
	for (guint i = 0; i < side->runs->len; i++) {
		const GArray *operations = g_array_index(side->runs, struct run, i).operations;
		for (guint at = 0; at < operations->len; at++) {
			const struct run_function *row =
				&g_array_index(operations, struct run_function, at);
			struct subject *subject = subject_for(pairing, row->file, row->name);
			subject->is_on[name] = true;
			subject->runs[side->first + i] = row->amounts;
		}
	}
}

static void add_to_part(GHashTable *parts, const void *key, struct operation_part blank,
			enum side side, const struct figures *figures)
{
	struct operation_part *part = g_hash_table_lookup(parts, key);
	if (!part) {
		part = g_memdup2(&blank, sizeof(blank));
		g_hash_table_insert(parts, (void *)key, part);
	}
	struct amounts more = amounts_of_operation(figures);
	for (int measure = 0; measure < MEASURES; measure++)
		part->amounts[side].of[measure] += more.of[measure];
}

static void add_stack(struct pairing *pairing, enum side name, const struct stack *stack,
		      struct operation_parts *parts)
{
	const struct run_set *side = &pairing->sides[name];
	struct operation_part charged = { 0 };
	const void *entry = &unplaced;
	for (guint i = 0; i < stack->frames->len; i++) {
		uint32_t index = g_array_index(stack->frames, uint32_t, i);
		const struct named_function *function = side->functions->of_frame[index];
		const struct frame *frame = profile_frame(side->sum, index);
		charged.frame = frame->native ? charged.frame : frame;
		if (g_str_has_prefix(frame->file, "<frozen importlib"))
			entry = &importing;
		if (!function)
			continue;
		charged.function = g_hash_table_lookup(pairing->functions, function);
		if (entry == &unplaced && strcmp(function->name, MODULE_LEVEL) != 0)
			entry = charged.function;
	}
	const void *key = charged.function;
	if (!key)
		key = charged.frame
			      ? g_string_chunk_insert_const(pairing->names, charged.frame->function)
			      : &unplaced;
	add_to_part(parts->by_function, key, charged, name, &stack->figures);
	add_to_part(parts->by_entry, entry, (struct operation_part){ 0 }, name, &stack->figures);
	parts->gc_sec[name] += stack->figures.of[GC_SEC];
}

static void add_stacks(struct pairing *pairing, enum side side)
{
	const struct profile *sum = pairing->sides[side].sum;
	for (guint i = 0; i < sum->stacks->len; i++) {
		const struct stack *stack = &g_array_index(sum->stacks, struct stack, i);
		const struct operation *operation = stack_operation(sum, stack);
		if (operation)
			add_stack(pairing, side, stack,
				  subject_for(pairing, operation_kind_names[operation->kind],
					      operation->name)
					  ->parts);
	}
}

GPtrArray *operations_pair(const struct run_set sides[SIDES], const GPtrArray *functions,
			   const struct policy *policy)
{
	g_autoptr(GHashTable) by_name =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) subjects_of = g_hash_table_new(NULL, NULL);
	g_autoptr(GStringChunk) names = g_string_chunk_new(4096);
	struct pairing pairing = { sides, g_ptr_array_new_with_free_func(operation_destroy),
				   by_name, subjects_of, names };
	for (guint i = 1; i < functions->len; i++) {
		struct subject *subject = functions->pdata[i];
		for (int side = 0; side < SIDES; side++)
			g_hash_table_insert(subjects_of, (void *)subject->function[side], subject);
	}
	for (int side = SIDES; side-- > 0 && sides[side].sum;) {
		add_runs(&pairing, side);
		add_stacks(&pairing, side);
	}
	for (guint i = 0; i < pairing.subjects->len; i++) {
		struct subject *subject = pairing.subjects->pdata[i];
		subject->is_ignored = policy_ignores(policy, subject->code);
	}
	return pairing.subjects;
}
