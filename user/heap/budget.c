#include "heap/budget.h"

#include <unistd.h>

#include "target/thread_stats.h"

#define CALLS_BETWEEN_CHECKS 256
#define CHECK_PERIOD_NS (20 * NS_PER_MS)

struct budget budget_create(int64_t limit_ns, int64_t room_bytes, const gint *called_off)
{
	int64_t start_ns = now_ns();
	return (struct budget){ .start_ns = start_ns,
				.deadline_ns = start_ns + limit_ns,
				.room_bytes = room_bytes,
				.own_bytes_at_start = process_private_bytes(getpid()),
				.called_off = called_off };
}

bool budget_exhaust(struct budget *budget, enum shortage shortage)
{
	if (!budget->shortage)
		budget->shortage = shortage;
	return false;
}

bool budget_allows(struct budget *budget, uint64_t bytes)
{
	int64_t time_ns = now_ns();
	budget->next_check_ns = time_ns + CHECK_PERIOD_NS;
	if (time_ns > budget->deadline_ns)
		return budget_exhaust(budget, SHORT_OF_TIME);
	if (budget->called_off && g_atomic_int_get(budget->called_off))
		return budget_exhaust(budget, CALLED_OFF);
	if (process_private_bytes(getpid()) - budget->own_bytes_at_start + (int64_t)bytes >
	    budget->room_bytes)
		return budget_exhaust(budget, SHORT_OF_MEMORY);
	return !budget->shortage;
}

bool budget_holds(struct budget *budget)
{
	if (++budget->calls % CALLS_BETWEEN_CHECKS == 0 && now_ns() >= budget->next_check_ns)
		return budget_allows(budget, 0);
	return !budget->shortage;
}

bool budget_explain(const struct budget *budget, GError **error)
{
	switch (budget->shortage) {
	case SHORT_OF_TIME:
		return fail(error,
			    "its heap was not read within %.0f seconds; try again when the machine "
			    "is less busy",
			    (double)(budget->deadline_ns - budget->start_ns) / NS_PER_SEC);
	case SHORT_OF_MEMORY:
		return fail(error,
			    "reading its heap would take more than %.0f MB, which is half of the "
			    "memory left here; free some, or run scalene-bpf outside the container",
			    (double)budget->room_bytes / BYTES_PER_MB);
	case TOO_MANY_BLOCKS:
		return fail(error, "its heap has more blocks than can be counted; look at it "
				   "earlier, while it is smaller");
	case TOO_MANY_REFERENCES:
		return fail(error, "its heap has more references than can be followed; it is "
				   "damaged, or should be looked at while it is smaller");
	default:
		return fail(error, "the look at its heap was interrupted");
	}
}
