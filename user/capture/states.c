#include "capture/states.h"

#include <stddef.h>

struct state {
	struct state *next;
	const struct state_type *type;
	max_align_t contents[];
};

void state_clear_table(void *state)
{
	g_clear_pointer((GHashTable **)state, g_hash_table_unref);
}

static struct state **recent_of(struct states *states, const struct state_type *type)
{
	return &states->recent[(uintptr_t)type / sizeof(*type) % G_N_ELEMENTS(states->recent)];
}

void *states_get(struct states *states, const struct state_type *type)
{
	struct state **recent = recent_of(states, type);
	if (*recent && (*recent)->type == type)
		return (*recent)->contents;
	struct state **link = &states->first;
	while (*link && (*link)->type != type)
		link = &(*link)->next;
	if (!*link) {
		*link = g_malloc0(sizeof(struct state) + type->size);
		(*link)->type = type;
	}
	*recent = *link;
	return (*link)->contents;
}

static void drop(struct states *states, struct state **link)
{
	struct state *state = *link;
	*link = state->next;
	*recent_of(states, state->type) = NULL;
	if (state->type->clear)
		state->type->clear(state->contents);
	g_free(state);
}

void states_forget(struct states *states, enum occasion occasion)
{
	for (struct state **link = &states->first; *link;) {
		if ((*link)->type->forgotten & occasion)
			drop(states, link);
		else
			link = &(*link)->next;
	}
}

void states_clear(struct states *states)
{
	while (states->first)
		drop(states, &states->first);
}
