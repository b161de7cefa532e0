#include "gate/pairing.h"

#include <stdlib.h>

/* The share of their lines that two functions must have in common to be one. */
#define RENAMED_LIKENESS 0.5
/* The search for renamed functions is quadratic, so it keeps to the heaviest. */
#define MAX_RENAME_CANDIDATES 300

/* Two things that may be one. */
struct possible_pair {
	void *of[SIDES];
	double score;
};

struct pairing {
	const struct run_set *sides;
	GPtrArray *subjects;
};

static void subject_destroy(void *data)
{
	struct subject *subject = data;
	for (int side = 0; side < SIDES; side++)
		g_clear_pointer(&subject->body[side], g_hash_table_unref);
	g_free(subject->runs);
	g_free(subject);
}

static int best_first(const void *left, const void *right)
{
	return COMPARE(((const struct possible_pair *)right)->score,
		       ((const struct possible_pair *)left)->score);
}

/* Keeps the best candidates that have nothing in common. */
static void choose(GArray *candidates)
{
	g_autoptr(GHashTable) used = g_hash_table_new(NULL, NULL);
	g_array_sort(candidates, best_first);
	guint kept = 0;
	for (guint i = 0; i < candidates->len; i++) {
		struct possible_pair pair = g_array_index(candidates, struct possible_pair, i);
		if (g_hash_table_contains(used, pair.of[BASE]) ||
		    g_hash_table_contains(used, pair.of[NEW]))
			continue;
		g_hash_table_add(used, pair.of[BASE]);
		g_hash_table_add(used, pair.of[NEW]);
		g_array_index(candidates, struct possible_pair, kept++) = pair;
	}
	g_array_set_size(candidates, kept);
}

/* Counts the components that two paths end with. */
static unsigned common_ending(const char *first, const char *second)
{
	size_t a = strlen(first);
	size_t b = strlen(second);
	unsigned count = 0;
	while (a && b && first[a - 1] == second[b - 1]) {
		a--;
		b--;
		count += first[a] == '/';
	}
	return count + (!a && !b);
}

/* Returns a table from the base's paths to the new side's. The script may have any name. */
static GHashTable *pair_files(const struct pairing *pairing)
{
	const GPtrArray *base = pairing->sides[BASE].sum->files;
	const GPtrArray *new = pairing->sides[NEW].sum->files;
	g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(struct possible_pair));
	for (guint i = 0; i < base->len; i++) {
		for (guint j = 0; j < new->len; j++) {
			const struct source_file *before = base->pdata[i];
			const struct source_file *after = new->pdata[j];
			unsigned common = common_ending(before->path, after->path);
			/* Of equals, the one of most nearly the same length. */
			double lines = 2.0 + abs((int)before->text->len - (int)after->text->len);
			struct possible_pair pair = { { before->path, after->path },
						      common + 1 / lines };
			if (common ||
			    (g_strcmp0(before->path, pairing->sides[BASE].sum->program) == 0 &&
			     g_strcmp0(after->path, pairing->sides[NEW].sum->program) == 0))
				g_array_append_val(candidates, pair);
		}
	}
	choose(candidates);
	GHashTable *paths = g_hash_table_new(g_str_hash, g_str_equal);
	for (guint i = 0; i < candidates->len; i++) {
		struct possible_pair pair = g_array_index(candidates, struct possible_pair, i);
		g_hash_table_insert(paths, pair.of[BASE], pair.of[NEW]);
	}
	return paths;
}

static struct subject *add_subject(struct pairing *pairing)
{
	struct subject *subject = g_new0(struct subject, 1);
	subject->runs =
		g_new0(struct amounts, pairing->sides[NEW].first + pairing->sides[NEW].runs->len);
	g_ptr_array_add(pairing->subjects, subject);
	return subject;
}

/* `known` is from names and paths to subjects, and `paths` is NULL for the new side. */
static struct subject *subject_for(struct pairing *pairing, GHashTable *known, GHashTable *paths,
				   const char *path, const char *name)
{
	const char *new_path = paths ? g_hash_table_lookup(paths, path) : path;
	char *key = g_strconcat(name, new_path ? "\n" : "\n\n", new_path ? new_path : path, NULL);
	struct subject *subject = g_hash_table_lookup(known, key);
	if (!subject) {
		subject = add_subject(pairing);
		subject->code =
			(struct code_name){ .path = new_path ? new_path : path, .function = name };
	}
	g_hash_table_insert(known, key, subject);
	return subject;
}

static void add_side(struct pairing *pairing, enum side name, GHashTable *known, GHashTable *paths)
{
	const struct run_set *side = &pairing->sides[name];
	for (guint i = 0; i < side->runs->len; i++) {
		const struct run *run = &g_array_index(side->runs, struct run, i);
		((struct subject *)pairing->subjects->pdata[0])->runs[side->first + i] =
			run->totals;
		for (guint at = 0; at < run->functions->len; at++) {
			const struct run_function *function =
				&g_array_index(run->functions, struct run_function, at);
			struct subject *subject =
				subject_for(pairing, known, paths, function->file, function->name);
			subject->is_on[name] = true;
			subject->runs[side->first + i] = function->amounts;
		}
	}
	for (guint i = 0; i < side->functions->all->len; i++) {
		const struct named_function *function = side->functions->all->pdata[i];
		struct subject *subject =
			subject_for(pairing, known, paths, function->file->path, function->name);
		subject->is_on[name] = true;
		subject->function[name] = function;
		subject->body[name] = function_body(function);
		subject->line = subject->line ? subject->line : function->line;
	}
}

/* From 0 to 1. */
static double likeness(GHashTable *first, GHashTable *second)
{
	if (!first || !second)
		return 0;
	unsigned shared = 0;
	GHashTableIter iterator;
	void *line = NULL;
	g_hash_table_iter_init(&iterator, first);
	while (g_hash_table_iter_next(&iterator, &line, NULL))
		shared += g_hash_table_contains(second, line);
	return shared ? 2.0 * shared / (g_hash_table_size(first) + g_hash_table_size(second)) : 0;
}

static double weight(const struct subject *subject)
{
	const struct named_function *function =
		subject->function[subject->function[NEW] ? NEW : BASE];
	/* A megabyte counts about as a millisecond. */
	return figures_time_sec(&function->figures) + function->figures.of[MALLOC_MB] / 1000;
}

static int heaviest_first(const void *left, const void *right)
{
	return COMPARE(weight(*(struct subject *const *)right),
		       weight(*(struct subject *const *)left));
}

static GPtrArray *only_on(const struct pairing *pairing, enum side side)
{
	GPtrArray *found = g_ptr_array_new();
	for (guint i = 1; i < pairing->subjects->len; i++) {
		struct subject *subject = pairing->subjects->pdata[i];
		if (subject->function[side] && !subject->is_on[!side])
			g_ptr_array_add(found, subject);
	}
	g_ptr_array_sort(found, heaviest_first);
	g_ptr_array_set_size(found, (int)MIN(found->len, MAX_RENAME_CANDIDATES));
	return found;
}

static void pair_renamed(struct pairing *pairing)
{
	g_autoptr(GPtrArray) removed = only_on(pairing, BASE);
	g_autoptr(GPtrArray) added = only_on(pairing, NEW);
	g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(struct possible_pair));
	for (guint i = 0; i < removed->len * added->len; i++) {
		struct subject *old = removed->pdata[i / added->len];
		struct subject *new = added->pdata[i % added->len];
		struct possible_pair pair = { { old, new },
					      likeness(old->body[BASE], new->body[NEW]) };
		pair.score += strcmp(old->code.function, new->code.function) == 0 &&
			      strcmp(old->code.function, MODULE_LEVEL) != 0;
		if (pair.score >= RENAMED_LIKENESS)
			g_array_append_val(candidates, pair);
	}
	choose(candidates);
	for (guint i = 0; i < candidates->len; i++) {
		struct subject *old = g_array_index(candidates, struct possible_pair, i).of[BASE];
		struct subject *new = g_array_index(candidates, struct possible_pair, i).of[NEW];
		new->old_code = old->code;
		new->is_on[BASE] = true;
		new->function[BASE] = old->function[BASE];
		new->body[BASE] = g_steal_pointer(&old->body[BASE]);
		memcpy(new->runs, old->runs, pairing->sides[NEW].first * sizeof(struct amounts));
		g_ptr_array_remove(pairing->subjects, old);
	}
}

const char *path_within(const char *path, const char *directory)
{
	size_t length = directory ? strlen(directory) : 0;
	return length > 1 && strncmp(path, directory, length) == 0 && path[length] == '/'
		       ? path + length + 1
		       : path;
}

static void settle(struct pairing *pairing, const struct policy *policy, struct problems problems)
{
	g_autofree char *directory = g_get_current_dir();
	bool all_ignored = true;
	for (guint i = 1; i < pairing->subjects->len; i++) {
		struct subject *subject = pairing->subjects->pdata[i];
		GHashTable **body = subject->body;
		subject->code.path = path_within(subject->code.path, directory);
		if (subject->old_code.path)
			subject->old_code.path = path_within(subject->old_code.path, directory);
		subject->is_edited =
			!body[BASE] || !body[NEW] ||
			(g_hash_table_size(body[NEW]) && likeness(body[BASE], body[NEW]) < 1);
		subject->is_ignored = policy_ignores(policy, subject->code) ||
				      policy_ignores(policy, subject->old_code);
		all_ignored &= subject->is_ignored;
	}
	if (all_ignored)
		problems_warn(problems, "The ignore patterns match every function.");
}

GPtrArray *subjects_pair(const struct run_set sides[SIDES], const struct policy *policy,
			 struct problems problems)
{
	struct pairing pairing = { sides, g_ptr_array_new_with_free_func(subject_destroy) };
	g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct subject *whole = add_subject(&pairing);
	whole->is_on[BASE] = whole->is_on[NEW] = true;
	add_side(&pairing, NEW, known, NULL);
	if (sides[BASE].sum) {
		g_autoptr(GHashTable) paths = pair_files(&pairing);
		add_side(&pairing, BASE, known, paths);
		pair_renamed(&pairing);
	}
	settle(&pairing, policy, problems);
	return pairing.subjects;
}
