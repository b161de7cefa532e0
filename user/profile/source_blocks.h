/* Finds the loops, functions and classes of Python source, by its indentation. */
#ifndef SCALENE_PROFILE_SOURCE_BLOCKS_H
#define SCALENE_PROFILE_SOURCE_BLOCKS_H

#include "util/util.h"

/* Both ends are included. All zero for none. */
struct line_span {
	uint32_t first, last;
};

/* The blocks around one line. A block begins with its header. */
struct line_blocks {
	struct line_span loop, outermost_loop;
	struct line_span function;   /* the innermost def */
	struct line_span definition; /* the innermost def or class */
};

/* `text` holds the lines. Returns a new array, indexed by line number. Any text will do. */
struct line_blocks *source_blocks(const GPtrArray *text);

#endif
