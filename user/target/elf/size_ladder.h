/*
 * glibc finds the bin for a request by comparing its size with one bound after another. Only large
 * requests get far up that ladder, so a probe there costs nothing however many small ones are made.
 */
#ifndef SCALENE_TARGET_ELF_SIZE_LADDER_H
#define SCALENE_TARGET_ELF_SIZE_LADDER_H

#include "target/elf/libc.h"

/* A probe for chunks of 10.5 KB and more, whose argument is that size. Empty if there is none. */
struct probe_set size_ladder_find(const struct libc *libc);

#endif
