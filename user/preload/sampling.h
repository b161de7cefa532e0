/*
 * Chooses the blocks to report. Points fall at random on the bytes that a thread asks for, and a
 * block with a point in it is sampled. Each class of sizes has a mean gap of its own, so that churn
 * in one size does not thin out the samples of another.
 */
#ifndef SCALENE_PRELOAD_SAMPLING_H
#define SCALENE_PRELOAD_SAMPLING_H

#include "preload/base.h"
#include "preload/protocol.h"

/* From this size on, every block is reported. */
#define EXACT_BYTES (1 << 20)
#define OBJECT_CLASSES (MAX_SMALL_OBJECT_BYTES / 16 + 1)
#define CLASSES_PER_DOUBLING 4
#define SIZE_CLASSES (OBJECT_CLASSES + CLASSES_PER_DOUBLING * 20)

/* The bytes up to the next point, or up to the next look at the rates. */
extern INTERNAL _Thread_local int32_t sampling_countdowns[SIZE_CLASSES];

static inline size_t class_of_object(size_t size)
{
	return (size + 15) / 16;
}

/* The size must be below EXACT_BYTES. A float's leading bits are a logarithm, and come cheaply. */
static inline size_t class_of_block(size_t size)
{
	union {
		float value;
		uint32_t bits;
	} number = { (float)(int32_t)(size | 1) };
	return OBJECT_CLASSES + (number.bits >> 21) - 127 * CLASSES_PER_DOUBLING;
}

/* If this returns true, sampling_decide() must follow. */
static inline bool sampling_is_due(size_t class, size_t size)
{
	return UNLIKELY((sampling_countdowns[class] -= (int32_t)size) < 0);
}

struct sampling_limits {
	uint32_t samples_per_sec;
	unsigned least_level; /* each level doubles the mean gap */
};

/* Returns how many blocks this one stands for, or 0 if it is not sampled. */
double sampling_decide(size_t class, size_t size, struct sampling_limits limits);
/* Counts a sample, which may have cost as much as several. */
void sampling_charge(size_t class, unsigned cost);
/* In place of a decision while nobody listens. The next call comes soon enough to notice one. */
void sampling_rest(size_t class);

/*
 * Forked children should share these, or a pool that forks for each task would be in a burst for
 * ever. Each process pays them off for the time that it lives.
 */
struct sampling_debts {
	_Atomic int32_t of_class[SIZE_CLASSES], quiet;
};
void sampling_keep_debts_in(struct sampling_debts *shared);
/* For a forked child, which would otherwise draw the same points as its siblings. */
void sampling_restart(void);

#endif
