/* Times for which an event loop was held, and the lines that the long ones are put down to. */
#ifndef SCALENE_RECORDING_RECORDED_STALLS_H
#define SCALENE_RECORDING_RECORDED_STALLS_H

#include "recording/recorded_stacks.h"

struct recorded_stalls;

struct recorded_stalls *recorded_stalls_create(void);
void recorded_stalls_destroy(struct recorded_stalls *stalls);

/* One time that a loop is held, which may turn out to be a stall. */
struct hold;

/* A stack, and how many of its outer frames are the loop's or its callers', and so not to blame. */
struct culprit {
	const struct recorded_stack *stack;
	guint outer_frames;
};

struct hold *hold_begin(struct recorded_stalls *stalls);
void hold_add(struct hold *hold, struct culprit culprit, enum stall_cause cause, int64_t ns);
/* It has lasted at least this long. */
void hold_extend(struct hold *hold, int64_t length_ns);
/* Its length may fall short by this much more. It is a stall if it may be one. */
void hold_add_error(struct hold *hold, int64_t error_ns);
/* Frees it. One that is never ended counts as it stands. */
void hold_end(struct hold *hold);

/* Returns the hold that goes on in a new recording. `carry` gives each stack's stand-in there. */
typedef const struct recorded_stack *(*stack_carrier)(void *context,
						      const struct recorded_stack *stack);
struct hold *hold_carry(struct recorded_stalls *stalls, const struct hold *old, stack_carrier carry,
			void *context);

struct blamed_stalls {
	const struct location *location;    /* NULL if there is none */
	const struct recorded_stack *stack; /* the heaviest through it */
	struct stall_sums sums;
};
/* An array of struct blamed_stalls. A line may be in it more than once. */
GArray *recorded_stalls_list(const struct recorded_stalls *stalls);

#endif
