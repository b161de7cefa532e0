/* The ways in which runs may have measured memory differently, and what each rules out. */
#ifndef SCALENE_GATE_UNLIKENESS_H
#define SCALENE_GATE_UNLIKENESS_H

#include "gate/run_set.h"

/* What the preloaded library may add to a loop that does nothing but make integers. */
#define MOST_LIBRARY_TIME 0.5

/* Each is true if some runs, of either side, have it and others do not. */
struct unlikeness {
	bool memory;   /* memory by line, or else resident memory alone */
	bool sampling; /* the preloaded library */
	bool bpf;
	/* Only the new side has the library, whose time is in the program's. */
	bool library_time;
};

struct unlikeness unlikeness_of(const struct run_set sides[SIDES]);
/* Whether the same program would get other figures. */
bool unlikeness_spoils(struct unlikeness unlike, enum measure measure);
/* Warns of what is not compared, with the cause and the remedy. */
void unlikeness_explain(struct unlikeness unlike, const bool is_compared[MEASURES],
			struct problems problems);

#endif
