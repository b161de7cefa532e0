/* A USDT probe: a nop, and a note that tells a tracer where. */
#ifndef SCALENE_PRELOAD_USDT_H
#define SCALENE_PRELOAD_USDT_H

#include "preload/base.h"

#define PROBE(provider, name, arguments, ...)                                                      \
	__asm__ volatile("990: nop\n"                                                              \
			 ".pushsection .note.stapsdt, \"\", \"note\"\n"                            \
			 ".balign 4\n"                                                             \
			 ".4byte 8, 992f - 991f, 3\n"                                              \
			 ".asciz \"stapsdt\"\n"                                                    \
			 "991: .8byte 990b, 0, tracers\n"                                          \
			 ".asciz \"" provider "\", \"" name "\", \"" arguments "\"\n"              \
			 "992: .balign 4\n"                                                        \
			 ".popsection"                                                             \
			 :                                                                         \
			 : __VA_ARGS__)

#endif
