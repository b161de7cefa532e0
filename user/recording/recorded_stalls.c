#include "recording/recorded_stalls.h"

/* A line with this share of a stall has it alone. Otherwise its function's stalls are pooled, so
 * that chance does not deal them out among the lines of one computation. */
#define SOLE_SHARE 0.9
/* A callback that took less, but for waiting for a CPU, was the host's doing and no line's. */
#define MIN_OWN_NS (0.75 * LONG_PAUSE_NS)

struct recorded_stalls {
	GHashTable *holds;  /* a set of those that have not ended */
	GHashTable *groups; /* struct location or struct function -> struct group */
};

struct share {
	struct culprit culprit;
	int64_t ns[STALL_CAUSES];
};

struct hold {
	struct recorded_stalls *owner;
	GHashTable *shares; /* struct recorded_stack -> struct share */
	int64_t length_ns, error_ns;
	int64_t reported_ns; /* of its length, by the recordings that counted it; or 0 */
};

struct weight {
	const struct location *location;
	const struct recorded_stack *stack;
	int64_t ns, stack_ns;
};

struct group {
	struct stall_sums sums;
	GArray *weights; /* struct weight */
};

static void hold_destroy(void *hold)
{
	g_hash_table_unref(((struct hold *)hold)->shares);
	g_free(hold);
}

static void group_destroy(void *group)
{
	g_array_unref(((struct group *)group)->weights);
	g_free(group);
}

static GHashTable *groups_create(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, group_destroy);
}

struct recorded_stalls *recorded_stalls_create(void)
{
	struct recorded_stalls *stalls = g_new(struct recorded_stalls, 1);
	stalls->holds = g_hash_table_new_full(NULL, NULL, hold_destroy, NULL);
	stalls->groups = groups_create();
	return stalls;
}

void recorded_stalls_destroy(struct recorded_stalls *stalls)
{
	g_hash_table_unref(stalls->holds);
	g_hash_table_unref(stalls->groups);
	g_free(stalls);
}

struct hold *hold_begin(struct recorded_stalls *stalls)
{
	struct hold *hold = g_new(struct hold, 1);
	*hold = (struct hold){ .owner = stalls,
			       .shares = g_hash_table_new_full(NULL, NULL, NULL, g_free) };
	g_hash_table_add(stalls->holds, hold);
	return hold;
}

void hold_add(struct hold *hold, struct culprit culprit, enum stall_cause cause, int64_t ns)
{
	if (ns <= 0)
		return;
	struct share *share = g_hash_table_lookup(hold->shares, culprit.stack);
	if (!share) {
		share = g_new0(struct share, 1);
		share->culprit = culprit;
		g_hash_table_insert(hold->shares, (void *)culprit.stack, share);
	}
	share->ns[cause] += ns;
}

void hold_extend(struct hold *hold, int64_t length_ns)
{
	hold->length_ns = MAX(hold->length_ns, length_ns);
}

void hold_add_error(struct hold *hold, int64_t error_ns)
{
	hold->error_ns += error_ns;
}

/* Returns false unless it is a stall. */
static bool measure(const struct hold *hold, struct stall_sums *sums)
{
	if (hold->length_ns + hold->error_ns < LONG_PAUSE_NS ||
	    hold->length_ns <= hold->reported_ns)
		return false;
	double length_sec = (double)MAX(hold->length_ns, LONG_PAUSE_NS) / NS_PER_SEC;
	*sums = (struct stall_sums){
		.count = !hold->reported_ns,
		.total_sec = length_sec - (double)hold->reported_ns / NS_PER_SEC,
		.longest_sec = length_sec,
	};
	double seen_sec = 0;
	FOR_EACH_VALUE (struct share, share, hold->shares) {
		for (int cause = 0; cause < STALL_CAUSES; cause++) {
			sums->seconds[cause] += (double)share->ns[cause] / NS_PER_SEC;
			seen_sec += (double)share->ns[cause] / NS_PER_SEC;
		}
	}
	for (int cause = 0; seen_sec > sums->total_sec && cause < STALL_CAUSES; cause++)
		sums->seconds[cause] *= sums->total_sec / seen_sec;
	return hold->reported_ns ? seen_sec > 0
				 : seen_sec * NS_PER_SEC + (double)hold->error_ns >= MIN_OWN_NS;
}

/* Counts from the outermost frame that may be to blame. Returns NULL past the innermost. */
static const struct location *location_at(const struct share *share, guint level)
{
	const struct recorded_stack *stack = share->culprit.stack;
	guint from_outside = share->culprit.outer_frames + level;
	return from_outside < stack->depth ? stack->locations[stack->depth - 1 - from_outside]
					   : NULL;
}

static const struct function *function_at(const struct share *share, guint level)
{
	const struct location *location = location_at(share, level);
	return location ? location->function : NULL;
}

/* Keeps the shares with the function that has most of `whole_ns` at this level, and returns it. */
static const struct function *follow_majority(GPtrArray *shares, guint level,
					      enum stall_cause cause, int64_t whole_ns)
{
	const struct function *leader = NULL;
	int64_t lead_ns = 0;
	for (guint i = 0; i < shares->len; i++) {
		const struct share *share = shares->pdata[i];
		const struct function *function = function_at(share, level);
		lead_ns += function == leader ? share->ns[cause] : -share->ns[cause];
		if (lead_ns < 0) {
			leader = function;
			lead_ns = -lead_ns;
		}
	}
	int64_t kept_ns = 0;
	for (guint i = shares->len; i-- > 0;) {
		const struct share *share = shares->pdata[i];
		if (function_at(share, level) == leader)
			kept_ns += share->ns[cause];
		else
			g_ptr_array_remove_index_fast(shares, i);
	}
	return 2 * kept_ns > whole_ns ? leader : NULL;
}

static void add_weight(GArray *weights, struct weight more)
{
	for (guint i = 0; i < weights->len; i++) {
		struct weight *weight = &g_array_index(weights, struct weight, i);
		if (weight->location != more.location)
			continue;
		more.ns += weight->ns;
		if (more.stack_ns > weight->stack_ns)
			*weight = more;
		weight->ns = more.ns;
		return;
	}
	g_array_append_val(weights, more);
}

/*
 * Follows the calls that have most of the time inwards. Returns the lines of the last function on
 * that path that is in scope, or failing that of the last one.
 */
static GArray *weigh_lines(const struct hold *hold, enum stall_cause cause)
{
	g_autoptr(GPtrArray) shares = g_ptr_array_new();
	int64_t whole_ns = 0;
	FOR_EACH_VALUE (struct share, share, hold->shares) {
		whole_ns += share->ns[cause];
		if (share->ns[cause])
			g_ptr_array_add(shares, share);
	}
	GArray *weights = g_array_new(FALSE, FALSE, sizeof(struct weight));
	enum standing best = EXCLUDED;
	const struct function *function = NULL;
	for (guint level = 0; (function = follow_majority(shares, level, cause, whole_ns));
	     level++) {
		if (function->standing > best || !function->first_line)
			continue;
		best = function->standing;
		g_array_set_size(weights, 0);
		for (guint i = 0; i < shares->len; i++) {
			const struct share *share = shares->pdata[i];
			add_weight(weights,
				   (struct weight){ location_at(share, level), share->culprit.stack,
						    share->ns[cause], share->ns[cause] });
		}
	}
	return weights;
}

/* Its location is NULL if there are none. */
static struct weight heaviest(const GArray *weights, int64_t *whole_ns)
{
	struct weight top = { 0 };
	*whole_ns = 0;
	for (guint i = 0; i < weights->len; i++) {
		struct weight weight = g_array_index(weights, struct weight, i);
		*whole_ns += weight.ns;
		top = weight.ns > top.ns ? weight : top;
	}
	return top;
}

static void add_to_group(GHashTable *groups, const void *key, const struct stall_sums *sums,
			 const GArray *weights)
{
	struct group *group = g_hash_table_lookup(groups, key);
	if (!group) {
		group = g_new0(struct group, 1);
		group->weights = g_array_new(FALSE, FALSE, sizeof(struct weight));
		g_hash_table_insert(groups, (void *)key, group);
	}
	stall_sums_add(&group->sums, sums);
	for (guint i = 0; i < weights->len; i++)
		add_weight(group->weights, g_array_index(weights, struct weight, i));
}

static void add_if_stall(GHashTable *groups, const struct hold *hold)
{
	struct stall_sums sums;
	if (!measure(hold, &sums))
		return;
	enum stall_cause cause = stall_main_cause(&sums);
	g_autoptr(GArray) weights = weigh_lines(hold, cause);
	int64_t whole_ns = 0;
	struct weight top = heaviest(weights, &whole_ns);
	bool is_sole = !top.location || (double)top.ns >= SOLE_SHARE * (double)whole_ns;
	add_to_group(groups, is_sole ? (const void *)top.location : top.location->function, &sums,
		     weights);
}

void hold_end(struct hold *hold)
{
	add_if_stall(hold->owner->groups, hold);
	g_hash_table_remove(hold->owner->holds, hold);
}

struct hold *hold_carry(struct recorded_stalls *stalls, const struct hold *old, stack_carrier carry,
			void *context)
{
	struct hold *hold = hold_begin(stalls);
	hold->error_ns = old->error_ns;
	hold->length_ns = old->length_ns;
	hold->reported_ns = measure(old, &(struct stall_sums){ 0 })
				    ? MAX(old->length_ns, LONG_PAUSE_NS)
				    : old->reported_ns;
	FOR_EACH_VALUE (struct share, share, old->shares) {
		struct culprit culprit = { carry(context, share->culprit.stack),
					   share->culprit.outer_frames };
		for (int cause = 0; !hold->reported_ns && cause < STALL_CAUSES; cause++)
			hold_add(hold, culprit, cause, share->ns[cause]);
	}
	return hold;
}

static void copy_group(void *key, void *data, void *groups)
{
	const struct group *group = data;
	add_to_group(groups, key, &group->sums, group->weights);
}

GArray *recorded_stalls_list(const struct recorded_stalls *stalls)
{
	g_autoptr(GHashTable) groups = groups_create();
	g_hash_table_foreach(stalls->groups, copy_group, groups);
	FOR_EACH_VALUE (struct hold, hold, stalls->holds)
		add_if_stall(groups, hold);
	GArray *list = g_array_new(FALSE, FALSE, sizeof(struct blamed_stalls));
	FOR_EACH_VALUE (struct group, group, groups) {
		struct weight top = heaviest(group->weights, &(int64_t){ 0 });
		struct blamed_stalls blamed = { top.location, top.stack, group->sums };
		g_array_append_val(list, blamed);
	}
	return list;
}
