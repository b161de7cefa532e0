#include "report/text/tree.h"

#include "profile/file_names.h"
#include "profile/packages.h"
#include "report/findings.h"
#include "report/heavy_paths.h"
#include "report/text/columns.h"

#define TREE_ROWS 16
#define WAIT_TREE_ROWS 8
#define FULL_TREE_ROWS 100
#define LEAST_PERCENT 2
#define FULL_LEAST_PERCENT 0.5
#define LEAST_SAMPLES 5
#define RECURSIVE_SHARE 0.1
/* Any busy function waits a little, for a CPU. */
#define TELLING_WAIT_SHARE 0.33
#define PHASE_SHARE 0.08 /* of the row above it */
#define MAX_PHASES 4
#define SHUTDOWN_SHARE 0.7
#define SHARE_WIDTH 6
#define AMOUNT_WIDTH 7
#define MAX_LABEL_WIDTH 64

struct drawing {
	const char *title;
	struct weight weight;
	bool in_scope_only;
	guint rows;
	bool is_asked_for;
	double telling_share; /* what a call must have to be a reason for the tree */
};

static const struct path_row *row_at(const GArray *rows, guint index)
{
	return &g_array_index(rows, struct path_row, index);
}

/* Whether a later row hangs from the same one as that at `depth` on the way to this. */
static bool has_more_at(const GArray *rows, guint index, guint depth)
{
	while (++index < rows->len && row_at(rows, index)->depth > depth)
		;
	return index < rows->len && row_at(rows, index)->depth == depth;
}

static char *format_branches(const GArray *rows, guint index)
{
	const struct path_row *row = row_at(rows, index);
	GString *text = g_string_new(NULL);
	for (guint depth = 1; depth < row->depth; depth++)
		g_string_append(text, has_more_at(rows, index, depth) ? "┆ " : "  ");
	if (row->depth)
		g_string_append_printf(text, "%s%s",
				       has_more_at(rows, index, row->depth) ? "├" : "└",
				       row->is_indirect ? "…" : " ");
	return g_string_free(text, FALSE);
}

static char *format_import(const char *file)
{
	g_autoptr(GString) text = g_string_new(file);
	g_string_replace(text, "/__init__.py", "", 0);
	if (g_str_has_suffix(text->str, ".py"))
		g_string_truncate(text, text->len - strlen(".py"));
	g_string_prepend(text, "import ");
	return printable(g_strdelimit(text->str, "/", '.'));
}

static char *format_name(const struct call_node *node)
{
	const char *installed = node->is_import ? path_in_library(node->frame->file) : NULL;
	return installed ? format_import(installed)
			 : format_function(node->frame ? node->frame->function : NO_FRAMES);
}

static char *format_label(const struct call_node *node)
{
	g_autofree char *name = format_name(node);
	return g_strconcat(name, node->recursive >= RECURSIVE_SHARE * node->weight ? " ↻" : "",
			   NULL);
}

static char *format_amount(const struct profile *profile, struct weight weight,
			   const struct call_node *node)
{
	enum metric metric = weight_metric(weight);
	g_autofree char *amount = weight_unit(weight) == UNIT_MB ? format_size(node->weight)
				  : weight_unit(weight) == UNIT_SECONDS
					  ? format_seconds(node->weight)
					  : g_strdup_printf("%.0f", node->weight);
	bool has_inferred =
		weight.metrics & (COLUMN(PYTHON_SEC) | COLUMN(NATIVE_SEC) | COLUMN(KERNEL_SEC)) &&
		node->inferred_sec > ESTIMATED_SHARE * node->weight;
	return g_strconcat(weight_unit(weight) == UNIT_MB
				   ? size_mark(profile, &profile->totals, metric)
			   : has_inferred ? "~"
					  : "",
			   amount, NULL);
}

/* What a script's own lines call is in the other tables, with the same figures. */
static bool says_more(const GArray *rows, double least_weight)
{
	for (guint i = 1; i < rows->len; i++) {
		const struct path_row *row = row_at(rows, i);
		const struct call_node *above = row_at(rows, i - 1)->node;
		if (row->depth > row_at(rows, i - 1)->depth && row->node->weight >= least_weight &&
		    (row->depth > 1 || !above->is_own ||
		     strcmp(above->frame->function, "<module>") != 0))
			return true;
	}
	return false;
}

/* The CPU time of a thread in its last slices, as far back as those had no Python frames. */
static double frameless_end_sec(const struct profile *profile, const struct task *thread)
{
	double seconds = 0;
	for (guint i = thread->slices ? thread->slices->len : 0; i-- > 0;) {
		const struct time_slice *slice =
			&g_array_index(thread->slices, struct time_slice, i);
		if (slice->stack >= 0 &&
		    g_array_index(profile->stacks, struct stack, slice->stack).frames->len)
			return seconds;
		seconds += slice->seconds[ACTIVITY_PYTHON] + slice->seconds[ACTIVITY_NATIVE] +
			   slice->seconds[ACTIVITY_KERNEL] + slice->seconds[ACTIVITY_GC];
	}
	return 0;
}

/* Freeing a large heap at exit can be a phase of its own. */
static bool is_shutdown(const struct profile *profile, struct weight weight,
			const struct call_node *node)
{
	double seconds = 0;
	for (guint i = 0; i < profile->threads->len; i++) {
		const struct task *thread = &g_array_index(profile->threads, struct task, i);
		if (thread->id ==
		    g_array_index(profile->processes, struct task, thread->process).id)
			seconds += frameless_end_sec(profile, thread);
	}
	return weight.metrics == weight_named("cpu").metrics &&
	       seconds >= SHUTDOWN_SHARE * node->weight;
}

static char *format_origin(const struct profile *profile, const struct file_names *names,
			   struct weight weight, const struct call_node *node)
{
	if (!node->frame)
		return g_strdup(is_shutdown(profile, weight, node)
					? "mostly after the program's last line"
					: "");
	return node->frame->native ? g_path_get_basename(node->frame->file)
				   : g_strdup(file_name(names, node->frame->file));
}

static void put_rows(struct terminal *terminal, const struct profile *profile,
		     const struct drawing *drawing, const GArray *rows, double whole)
{
	SCOPED_FILE_NAMES *names = file_names_create(profile);
	int label_width = 0;
	for (guint i = 0; i < rows->len; i++) {
		g_autofree char *function = format_label(row_at(rows, i)->node);
		int width = 2 * (int)row_at(rows, i)->depth + text_width(function);
		label_width = MAX(label_width,
				  MIN(width, MIN(MAX_LABEL_WIDTH, terminal->style.width / 2)));
	}
	terminal_end_line(terminal);
	terminal_put(terminal, INK_BOLD, drawing->title);
	terminal_end_line(terminal);
	for (guint i = 0; i < rows->len; i++) {
		const struct call_node *node = row_at(rows, i)->node;
		g_autofree char *share =
			g_strdup_printf("%.0f%%", MIN(100 * node->weight / whole, 100));
		g_autofree char *amount = format_amount(profile, drawing->weight, node);
		g_autofree char *branches = format_branches(rows, i);
		g_autofree char *function = format_label(node);
		terminal_put_right(terminal, INK_PLAIN, share, SHARE_WIDTH);
		terminal_put_right(terminal, INK_PLAIN, amount, AMOUNT_WIDTH);
		terminal_pad(terminal, 2);
		int end = terminal->column + label_width;
		terminal_put(terminal, INK_FAINT, branches);
		terminal_put(terminal, node->is_own ? INK_BOLD : INK_PLAIN, function);
		terminal_pad(terminal, MAX(end - terminal->column, 0) + 2);
		g_autofree char *origin = format_origin(profile, names, drawing->weight, node);
		if (terminal->column + 1 < terminal->style.width)
			terminal_put_tail(terminal, INK_FAINT, origin,
					  terminal->style.width - terminal->column);
		terminal_end_line(terminal);
	}
}

static GArray *prune(const struct text_filter *filter, const struct profile *profile,
		     const struct drawing *drawing, const struct call_node *root)
{
	double percent =
		MAX(filter->full ? FULL_LEAST_PERCENT : LEAST_PERCENT, filter->min_percent);
	double least = weight_unit(drawing->weight) == UNIT_SECONDS
			       ? LEAST_SAMPLES * profile->environment.sampling_period_sec
			       : 0;
	return heavy_paths(root, (struct pruning){ filter->full ? FULL_TREE_ROWS : drawing->rows,
						   MAX(least, root->weight * percent / 100) });
}

static void put_tree(struct terminal *terminal, const struct profile *profile,
		     const struct drawing *drawing)
{
	struct call_tree *tree = call_tree_create(profile, drawing->weight, drawing->in_scope_only);
	const struct call_node *root = call_tree_root(tree);
	g_autoptr(GArray) rows = prune(&terminal->style.text, profile, drawing, root);
	if (drawing->is_asked_for ? rows->len > 0
				  : says_more(rows, drawing->telling_share * root->weight))
		put_rows(terminal, profile, drawing, rows, root->weight);
	call_tree_destroy(tree);
}

void text_put_tree(struct terminal *terminal, const struct profile *profile)
{
	struct weight chosen = terminal->style.weight;
	g_autofree char *title = g_strdup_printf("Call tree: %s, with all that each calls",
						 chosen.metrics ? chosen.name : "CPU time");
	put_tree(terminal, profile,
		 &(struct drawing){ title, weight_or_cpu(chosen), false, TREE_ROWS,
				    chosen.metrics != 0, 0 });
}

void text_put_wait_tree(struct terminal *terminal, const struct profile *profile)
{
	if (!terminal->style.weight.metrics)
		put_tree(terminal, profile,
			 &(struct drawing){ "Call tree: waiting in scope", weight_named("wait"),
					    true, WAIT_TREE_ROWS, false, TELLING_WAIT_SHARE });
}

/* The rows right under one, if two or more that are no imports have much of it; or NULL. */
static char *format_fork(const struct profile *profile, const GArray *rows, guint index)
{
	const struct path_row *above = row_at(rows, index);
	g_autoptr(GString) text = g_string_new(NULL);
	guint named = 0;
	guint calls = 0;
	for (guint i = index + 1; i < rows->len && row_at(rows, i)->depth > above->depth; i++) {
		const struct call_node *node = row_at(rows, i)->node;
		if (row_at(rows, i)->depth > above->depth + 1 || named == MAX_PHASES ||
		    node->weight < PHASE_SHARE * above->node->weight)
			continue;
		g_autofree char *name = format_name(node);
		g_string_append_printf(text, "%s%s %s%.0f%%", named++ ? ", " : "", name,
				       node->inferred_sec > ESTIMATED_SHARE * node->weight ? "~"
											   : "",
				       profile_cpu_percent(profile, node->weight));
		calls += !node->is_import;
	}
	return calls > 1 ? g_strdup(text->str) : NULL;
}

char *format_phases(const struct terminal *terminal, const struct profile *profile)
{
	struct drawing drawing = { .weight = weight_named("cpu"), .rows = TREE_ROWS };
	struct call_tree *tree = call_tree_create(profile, drawing.weight, false);
	const struct call_node *root = call_tree_root(tree);
	g_autoptr(GArray) rows = prune(&terminal->style.text, profile, &drawing, root);
	guint count = says_more(rows, 0) ? rows->len : 0;
	char *text = NULL;
	/* The heaviest path comes first, one row a level. */
	for (guint i = 0; !text && i < count && row_at(rows, i)->depth == i &&
			  row_at(rows, i)->node->weight >= root->weight / 2;
	     i++)
		text = format_fork(profile, rows, i);
	call_tree_destroy(tree);
	return text;
}
