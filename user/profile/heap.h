/* What is in the resident memory of some processes, and what holds it: only names and sizes. */
#ifndef SCALENE_PROFILE_HEAP_H
#define SCALENE_PROFILE_HEAP_H

#include "util/util.h"

#define NO_HOLDER (-1)

/* They add up to the anonymous memory that is in RAM. */
enum heap_part {
	PART_OBJECTS,
	PART_GARBAGE,
	PART_C_BLOCKS,
	PART_FREE_IN_PYTHON,
	PART_FREE_IN_C,
	PART_OVERHEAD,
	PART_STATIC,
	PART_UNEXPLAINED,
	HEAP_PARTS,
};

struct heap_part_words {
	const char *name; /* in the JSON */
	const char *label;
};
extern const struct heap_part_words heap_part_words[HEAP_PARTS];

/* A count need not be whole: what processes share is split between them. */
struct heap_amount {
	double count, mb;
	double growth_count, growth_mb; /* since the first look, if there were two */
};

/* The objects of one type, or C's blocks of one size. */
struct heap_row {
	char *name;           /* NULL for a size */
	uint64_t block_bytes; /* 0 for a type, and for all sizes that are not listed */
	struct heap_amount amount;
};

struct heap_holder {
	char *path, *type;
	int parent;        /* the index of an earlier holder, whose amount includes this one's; or
			      NO_HOLDER */
	bool is_shared;    /* it stands for objects that something else holds too */
	char *also;        /* the path of something else that refers to it or them, or NULL */
	bool has_position; /* its path has an index, and may soon lead to another object */
	uint64_t address;  /* tells it from others between two looks, and is not saved */
	struct heap_amount amount;
};

struct heap {
	unsigned processes;
	int64_t time_ns;                      /* of the look, which is not saved */
	double growth_sec;                    /* between two looks; 0 after one */
	struct heap_amount parts[HEAP_PARTS]; /* with no counts */
	GArray *types, *sizes;                /* struct heap_row */
	GArray *holders;                      /* struct heap_holder */
	double swapped_mb;
	uint64_t unread;  /* objects and blocks of which a part had gone when it was read */
	uint64_t changed; /* references to objects that were made or freed during the look */
};

struct heap *heap_create(void);
void heap_destroy(struct heap *heap);
struct heap *heap_copy(const struct heap *heap);

/* These take over the strings. */
void heap_add_type(struct heap *heap, char *name, struct heap_amount amount);
void heap_add_size(struct heap *heap, uint64_t block_bytes, struct heap_amount amount);
/* Returns its index. */
int heap_add_holder(struct heap *heap, struct heap_holder holder);

void heap_retype_holder(struct heap *heap, int index, const char *type);
/* Moves that much from the objects to the garbage. */
void heap_set_garbage(struct heap *heap, double mb);
/* Puts the largest first and each holder after its parent, and sums up the smallest rows. */
void heap_finish(struct heap *heap);

static inline struct heap_holder *heap_holder_at(const struct heap *heap, int index)
{
	return &g_array_index(heap->holders, struct heap_holder, index);
}

/* The sum of the parts. */
struct heap_amount heap_resident(const struct heap *heap);

#endif
