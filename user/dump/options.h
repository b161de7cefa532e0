#ifndef SCALENE_DUMP_OPTIONS_H
#define SCALENE_DUMP_OPTIONS_H

#include <stdbool.h>

struct dump_options {
	bool no_children;
	bool locals;
	bool native;
	bool json;
};

#endif
