/* What diff has to say beside its figures. */
#ifndef SCALENE_GATE_PROBLEMS_H
#define SCALENE_GATE_PROBLEMS_H

#include "util/util.h"

/* Lists of printable sentences, each said once. They belong to whoever made them. */
struct problems {
	GPtrArray *errors; /* reasons why the profiles cannot be judged */
	GPtrArray *warnings;
};

void problems_warn(struct problems problems, const char *format, ...) G_GNUC_PRINTF(2, 3);
void problems_refuse(struct problems problems, const char *format, ...) G_GNUC_PRINTF(2, 3);

#endif
