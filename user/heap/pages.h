/* The anonymous pages that a process has in RAM. Reading through this makes no other one resident.
 */
#ifndef SCALENE_HEAP_PAGES_H
#define SCALENE_HEAP_PAGES_H

#include "heap/budget.h"

/* A larger page of the kernel's is several of these. */
#define PAGE_BYTES UINT64_C(4096)
#define NO_PAGE UINT32_MAX

enum area {
	AREA_MAPPED,
	AREA_BREAK, /* what /proc calls [heap] */
	AREA_STACK,
	AREA_STATIC, /* a private copy of part of a file */
};

struct page {
	uint64_t address;
	double bytes_before; /* in earlier pages, by their shares */
	float share;         /* how much of it is this process's: under 1 if others map it too */
};

/* Neighbouring mappings of one area, which the kernel may have split for its own reasons. */
struct region {
	struct span span;
	enum area area;
	bool is_guarded; /* what lies just below it may not be touched */
};

struct pages;

/*
 * The descriptors are of /proc/PID/mem and pagemap, and stay the caller's. Once the budget is spent
 * every read fails, which ends any loop that a forged heap has led a reader into.
 */
struct pages *pages_create(int memory_fd, int page_map_fd, struct budget *budget);
void pages_destroy(struct pages *pages);

/* Each takes its things in order of address. A page follows its mapping. */
void pages_add_mapping(struct pages *pages, struct region mapping);
void pages_add(struct pages *pages, uint64_t address, float share);
void pages_add_library(struct pages *pages, struct span span);

uint32_t pages_count(const struct pages *pages);
const struct page *pages_at(const struct pages *pages, uint32_t index);
/* The index of the page with this address in it, or NO_PAGE. */
uint32_t pages_find(struct pages *pages, uint64_t address);
/* The same, or else that of the next page, or else the count. */
uint32_t pages_from(struct pages *pages, uint64_t address);
const struct region *pages_region(const struct pages *pages, uint64_t address);
/* How much of the span is in RAM, by the shares of its pages. */
double pages_bytes_in(struct pages *pages, uint64_t address, uint64_t size);

/* These fit struct object_reader. The first reads only the pages that were added. */
bool pages_read(void *pages, uint64_t address, void *to, size_t size);
/* This reads those that have come into RAM since, too, and those of libraries that are there. */
bool pages_read_new(void *pages, uint64_t address, void *to, size_t size);
/* And this any page of a library: a forked child has yet to map their constants. */
bool pages_read_constants(void *pages, uint64_t address, void *to, size_t size);
/* Returns 0 on failure. */
uint64_t pages_word(struct pages *pages, uint64_t address);
/* Forgets the copies of what was read. */
void pages_refresh(struct pages *pages);

#endif
