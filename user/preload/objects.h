/* Samples the objects that Python's own allocators serve without calling malloc. */
#ifndef SCALENE_PRELOAD_OBJECTS_H
#define SCALENE_PRELOAD_OBJECTS_H

/*
 * Wraps those allocators once the interpreter has chosen them, for as long as anyone listens: even
 * an idle wrapper slows a loop of integers. Call it now and then from malloc.
 */
void objects_watch(void);

#endif
