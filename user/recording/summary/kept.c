#include "recording/summary/kept.h"

/* A process's last change is its end. */
static int last_ended_first(const void *left, const void *right)
{
	const struct tally *a = *(const struct tally *const *)left;
	const struct tally *b = *(const struct tally *const *)right;
	return COMPARE(b->thread->process->holding.changed_ns,
		       a->thread->process->holding.changed_ns);
}

/* `rooms` maps each holding to the bytes that still fit under its peak. */
static int64_t *room_in(GHashTable *rooms, const struct holding *holding)
{
	int64_t *room = g_hash_table_lookup(rooms, holding);
	if (!room) {
		room = g_new(int64_t, 1);
		*room = holding->peak_bytes - holding->bytes;
		g_hash_table_insert(rooms, (void *)holding, room);
	}
	return room;
}

static int64_t take_room(GHashTable *rooms, const struct recorded_sums *sums,
			 const struct tally *tally)
{
	const struct recorded_stack *stack = tally->stack;
	const struct holding *holdings[] = {
		&tally->thread->process->holding,
		&tally->thread->holding,
		stack->in_scope ? NULL : sums->outside,
		stack->line ? &stack->line->account.all : sums->nowhere,
	};
	int64_t bytes = tally->kept_bytes;
	for (size_t i = 0; i < G_N_ELEMENTS(holdings); i++)
		if (holdings[i])
			bytes = MIN(bytes, *room_in(rooms, holdings[i]));
	for (size_t i = 0; i < G_N_ELEMENTS(holdings); i++)
		if (holdings[i])
			*room_in(rooms, holdings[i]) -= bytes;
	return bytes;
}

int64_t *kept_within_peaks(const struct recorded_sums *sums)
{
	g_autoptr(GPtrArray) keepers = g_ptr_array_new();
	for (guint i = 0; i < sums->tallies->len; i++)
		if (((const struct tally *)sums->tallies->pdata[i])->kept_bytes > 0)
			g_ptr_array_add(keepers, sums->tallies->pdata[i]);
	g_ptr_array_sort(keepers, last_ended_first);

	g_autoptr(GHashTable) rooms = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	int64_t *kept = g_new0(int64_t, sums->tallies->len);
	for (guint i = 0; i < keepers->len; i++) {
		const struct tally *tally = keepers->pdata[i];
		kept[tally->index] = take_room(rooms, sums, tally);
	}
	return kept;
}
