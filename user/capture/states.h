/*
 * What each module keeps for a thread, a process or the whole capture. A module finds its state by
 * a type that is private to it, so nothing else can write it.
 */
#ifndef SCALENE_CAPTURE_STATES_H
#define SCALENE_CAPTURE_STATES_H

#include "util/util.h"

enum occasion {
	AT_GAP = 1 << 0,      /* events have been missed, as when the capture was off */
	AT_ROTATION = 1 << 1, /* the recording is a new one, so tallies are gone */
};

struct state_type {
	size_t size;
	void (*clear)(void *state); /* may be NULL */
	unsigned forgotten;         /* the occasions at which it starts again */
};

/* The `clear` of a state that is one pointer to a GHashTable. */
void state_clear_table(void *state);

/* Starts zeroed. */
struct states {
	struct state *first;
	struct state *found[127]; /* by a hash of the type, since each event asks for dozens */
};

/* A state starts zeroed, and stays at its address until it is forgotten. */
void *states_get(struct states *states, const struct state_type *type);
void states_forget(struct states *states, enum occasion occasion);
void states_clear(struct states *states);

#endif
