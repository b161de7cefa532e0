#include "capture/states.h"

#include <stddef.h>

#define MAX_TRIES 8

struct state {
	struct state *next;
	const struct state_type *type;
	max_align_t contents[];
};

void state_clear_table(void *state)
{
	g_clear_pointer((GHashTable **)state, g_hash_table_unref);
}

/* Returns the slot that has this type, or else one for it. */
static struct state **slot_of(struct states *states, const struct state_type *type)
{
	size_t at = ((uintptr_t)type * 0x9e3779b97f4a7c15ULL >> 32) % G_N_ELEMENTS(states->found);
	for (int tries = 0;
	     tries < MAX_TRIES && states->found[at] && states->found[at]->type != type; tries++)
		at = (at + 1) % G_N_ELEMENTS(states->found);
	return &states->found[at];
}

void *states_get(struct states *states, const struct state_type *type)
{
	struct state **slot = slot_of(states, type);
	if (*slot && (*slot)->type == type)
		return (*slot)->contents;
	struct state **link = &states->first;
	while (*link && (*link)->type != type)
		link = &(*link)->next;
	if (!*link) {
		*link = g_malloc0(sizeof(struct state) + type->size);
		(*link)->type = type;
	}
	*slot = *link;
	return (*link)->contents;
}

static void drop(struct states *states, struct state **link)
{
	struct state *state = *link;
	*link = state->next;
	memset(states->found, 0, sizeof(states->found));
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
