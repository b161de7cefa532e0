/* From a process's resident pages to what is in them, and what holds that. */
#ifndef SCALENE_HEAP_ANALYSIS_H
#define SCALENE_HEAP_ANALYSIS_H

#include "cpython/versions.h"
#include "heap/budget.h"
#include "heap/pages.h"
#include "profile/heap.h"

/* Returns NULL if the budget ran out. */
struct heap *analysis_of(struct pages *pages, const struct cpython_version *version,
			 const struct py_layout *layout, struct budget *budget);

#endif
