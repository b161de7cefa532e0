/*
 * A profile in the making. Events are summed as they arrive, so its size follows the number of
 * distinct stacks and not the length of the run.
 */
#ifndef SCALENE_RECORDING_RECORDING_H
#define SCALENE_RECORDING_RECORDING_H

#include "recording/recorded_stalls.h"
#include "recording/tally.h"

/* Past this, as past MAX_STACKS, new stacks keep only their charged frame. */
#define MAX_STACK_FRAMES_IN_ALL 8000000

struct recording;

/* The scopes are as for recorded_code_create(). With `no_stacks`, only charged frames are kept. */
struct recording *recording_create(const struct scope *scope, const struct scope *chosen,
				   bool no_stacks);
void recording_destroy(struct recording *recording);

struct recorded_stalls *recording_stalls(struct recording *recording);
struct recorded_code *recording_code(struct recording *recording);
struct recorded_tasks *recording_tasks(struct recording *recording);
struct recorded_operations *recording_operations(struct recording *recording);

/* The same arguments give the same tally, which the recording owns. Frames are innermost first. */
struct tally *recording_tally(struct recording *recording, struct recorded_task *thread,
			      struct location **locations, guint depth);
/* The same, for a stack that works for an operation, unless that is NULL. */
struct tally *recording_tally_for(struct recording *recording, struct recorded_task *thread,
				  struct recorded_operation *operation, struct location **locations,
				  guint depth);
/* The tally of the same thread, with native frames inside that stack. They are innermost first. */
struct tally *recording_add_native(struct recording *recording, struct tally *tally,
				   struct native_function *const *frames, guint depth);
/* The tally for a stack of another recording. */
struct tally *recording_carry(struct recording *recording, struct recorded_task *thread,
			      const struct recorded_stack *stack);

/*
 * Below, a `run_ns` is the time for which the capture had been on: a moment by the profile's clock.
 */

/* After `chosen` has changed: charges every stack anew, and what it holds. */
void recording_judge_again(struct recording *recording, int64_t run_ns);
/* Adds to the timeline of the tally's thread. */
void recording_add_activity(struct recording *recording, const struct tally *tally,
			    enum thread_activity what, int64_t run_ns, int64_t duration_ns);
/* The bytes under a tally's claim have changed. */
void recording_hold(struct recording *recording, const struct claim *claim, int64_t change,
		    int64_t run_ns);
/* Of a block that is a MAPPING. Call it before the block comes or goes. */
void recording_revise(struct recording *recording, struct tally *tally, struct revision revision);
/* For the sampler, which knows only what a whole process holds. */
void recording_hold_in_process(struct recording *recording, struct recorded_task *process,
			       int64_t change, int64_t run_ns);
/* Of all the processes, by the kernel's count. */
void recording_change_resident(struct recording *recording, int64_t change, int64_t run_ns);
/* From now on, resident memory that no claim accounts for is a part of the footprint. */
void recording_count_unattributed(struct recording *recording);
/* Resident memory had grown by this much at a moment up to which all claims have been made. */
void recording_reconcile(struct recording *recording, int64_t grown_bytes, int64_t run_ns);
/* The capture counts idle time over other programs too, so this one's must be inferred. */
void recording_infer_idle_time(struct recording *recording);
/* The program was launched, and came to its end with nothing to interrupt it. */
void recording_mark_complete(struct recording *recording);
/* An import that a probe has timed. */
void recording_add_import(struct recording *recording, const char *module, double total_sec,
			  double self_sec);

/* All that there is to read. */
struct recorded_sums {
	const struct recorded_code *code;
	const struct recorded_tasks *tasks;
	const GPtrArray *tallies;
	const struct recorded_stalls *stalls;
	const struct holding *footprint;
	const struct holding *outside;
	const struct holding *nowhere; /* what is outside even the widened scope */
	const struct holding *resident;
	const struct holding *unattributed;
	int64_t unattributed_at_peak_bytes;
	uint64_t peak_number; /* for tally_at_peak_bytes() */
	const struct tally *peak_setter;
	GHashTable *probed_imports;
	uint64_t shortened_stacks;
	bool is_complete, infers_idle_time;
};
struct recorded_sums recording_sums(const struct recording *recording);

#endif
