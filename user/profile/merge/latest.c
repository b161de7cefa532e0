#include "profile/merge/latest.h"

#include "profile/merge/stacks.h"

/* One figure of the sum. Arrays move as they grow, so it is found by its offset. */
struct entry {
	GArray *array;           /* or NULL */
	struct figures *figures; /* if so */
	size_t offset;
	double mb;
};

/* Inputs that have processes in common. */
struct series {
	double end_sec;
	GArray *entries;            /* of its latest; NULL once it has joined another */
	struct series *joined_into; /* or NULL */
};

struct latest {
	bool is_one_capture;
	GPtrArray *series;
	GHashTable *by_process; /* key -> struct series */
};

static void series_destroy(void *series)
{
	g_clear_pointer(&((struct series *)series)->entries, g_array_unref);
	g_free(series);
}

struct latest *latest_create(bool is_one_capture)
{
	struct latest *latest = g_new(struct latest, 1);
	*latest = (struct latest){ is_one_capture, g_ptr_array_new_with_free_func(series_destroy),
				   g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL) };
	return latest;
}

void latest_destroy(struct latest *latest)
{
	g_hash_table_unref(latest->by_process);
	g_ptr_array_unref(latest->series);
	g_free(latest);
}

static double *figure_of(struct entry entry)
{
	struct figures *figures =
		entry.array ? G_STRUCT_MEMBER_P(entry.array->data, entry.offset) : entry.figures;
	return &figures->of[IN_USE_MB];
}

static void take(GArray *entries, struct entry entry)
{
	entry.mb = *figure_of(entry);
	*figure_of(entry) = 0;
	if (entry.mb > 0)
		g_array_append_val(entries, entry);
}

static void take_from(GArray *entries, GArray *array, size_t offset)
{
	for (size_t i = 0; i < array->len; i++)
		take(entries, (struct entry){ array, NULL,
					      i * g_array_get_element_size(array) + offset, 0 });
}

static GArray *take_all(struct profile *sum)
{
	GArray *entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
	take(entries, (struct entry){ .figures = &sum->totals });
	take(entries, (struct entry){ .figures = &sum->outside });
	take(entries, (struct entry){ .figures = &sum->unattributed });
	take_from(entries, sum->processes, offsetof(struct task, figures));
	take_from(entries, sum->threads, offsetof(struct task, figures));
	take_from(entries, sum->operations, offsetof(struct operation, figures));
	take_from(entries, sum->stacks, offsetof(struct stack, figures));
	for (guint i = 0; i < sum->files->len; i++) {
		const struct source_file *file = sum->files->pdata[i];
		take_from(entries, file->lines, offsetof(struct row, figures));
		take_from(entries, file->functions, offsetof(struct row, figures));
	}
	return entries;
}

/* Takes over the key. */
static void join(struct latest *latest, struct series *series, char *key)
{
	struct series *other = g_hash_table_lookup(latest->by_process, key);
	g_hash_table_insert(latest->by_process, key, series);
	while (other && other->joined_into)
		other = other->joined_into;
	if (!other || other == series)
		return;
	if (!latest->is_one_capture && other->end_sec > series->end_sec) {
		struct series later = *other;
		*other = *series;
		*series = later;
	}
	g_clear_pointer(&other->entries, g_array_unref);
	other->joined_into = series;
}

void latest_take(struct latest *latest, struct profile *sum, const struct profile *input)
{
	struct series *series = g_new0(struct series, 1);
	series->end_sec = input->start_epoch_sec + input->elapsed_sec;
	series->entries = take_all(sum);
	g_ptr_array_add(latest->series, series);
	if (latest->is_one_capture) {
		join(latest, series, g_strdup(""));
		return;
	}
	for (guint i = 0; i < input->processes->len; i++) {
		const struct task *process = &g_array_index(input->processes, struct task, i);
		if (process->id)
			join(latest, series, merge_process_key(input, process));
	}
}

void latest_restore(const struct latest *latest)
{
	for (guint i = 0; i < latest->series->len; i++) {
		const GArray *entries = ((const struct series *)latest->series->pdata[i])->entries;
		for (guint at = 0; entries && at < entries->len; at++) {
			struct entry entry = g_array_index(entries, struct entry, at);
			*figure_of(entry) += entry.mb;
		}
	}
}
