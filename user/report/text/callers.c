#include "report/text/callers.h"

#include "profile/stack_sums.h"
#include "report/findings.h"
#include "report/text/columns.h"
#include "report/text/summary.h"

static const char *const shown_weights[] = { "cpu", "wait", "await", "allocated", "held", "gpu" };

/* Whether `path` ends with the components in `name`. */
static bool path_ends_with(const char *path, const char *name)
{
	return g_str_has_suffix(path, name) && strcmp(path, name) != 0 &&
	       path[strlen(path) - strlen(name) - 1] == '/';
}

/* The path as the profile has it. A whole path, also from the current directory, beats an ending.
 */
static const char *find_path(const struct profile *profile, const char *name, GError **error)
{
	g_autofree char *absolute = g_canonicalize_filename(name, NULL);
	const char *found = NULL;
	const char *rival = NULL;
	for (guint i = 0; i < profile->frames->len; i++) {
		const char *path = profile_frame(profile, i)->file;
		if (strcmp(path, name) == 0 || strcmp(path, absolute) == 0)
			return path;
		if (path_ends_with(path, name) && g_strcmp0(path, found) != 0)
			*(found ? &rival : &found) = path;
	}
	if (rival)
		fail(error, "%s could be %s or %s; give more of its path", name, found, rival);
	else if (!found)
		fail(error, "no stack of this profile goes through %s; check the file's name",
		     name);
	return rival ? NULL : found;
}

static bool is_at(const struct frame *frame, struct place place)
{
	return frame->line == place.line && strcmp(frame->file, place.file) == 0;
}

bool callers_check(const struct profile *profile, struct place place, GError **error)
{
	const char *path = find_path(profile, place.file, error);
	if (!path)
		return false;
	int64_t nearest = 0;
	for (guint i = 0; i < profile->frames->len; i++) {
		const struct frame *frame = profile_frame(profile, i);
		if (strcmp(frame->file, path) == 0 &&
		    (!nearest ||
		     ABS((int64_t)frame->line - place.line) < ABS(nearest - place.line)))
			nearest = frame->line;
	}
	return nearest == place.line ||
	       fail(error,
		    "no stack goes through line %u of %s; the nearest that has one is line %u",
		    place.line, path, (uint32_t)nearest);
}

/* At the innermost visit, so that a recursive stack counts once. */
static int cut_at_place(const struct profile *profile, const struct stack *stack, const void *place)
{
	for (guint depth = stack->frames->len; depth > 0; depth--)
		if (is_at(profile_frame(profile, g_array_index(stack->frames, uint32_t, depth - 1)),
			  *(const struct place *)place))
			return (int)depth;
	return -1;
}

static int heaviest_first(const void *left, const void *right, void *weight)
{
	return COMPARE(
		weight_of(*(struct weight *)weight, &((const struct stack_sum *)right)->figures),
		weight_of(*(struct weight *)weight, &((const struct stack_sum *)left)->figures));
}

/* Time, unless the line has none. */
static struct weight default_order(const struct figures *total)
{
	struct weight wall = weight_named("wall");
	if (total->of[AWAIT_SEC] > weight_of(wall, total))
		return weight_named("await");
	return weight_of(wall, total) > 0 ? wall : weight_named("allocated");
}

static void append_figure(GString *text, const struct profile *profile, struct weight weight,
			  const struct figures *figures)
{
	double value = weight_of(weight, figures);
	g_autofree char *amount = NULL;
	if (weight_unit(weight) == UNIT_MB)
		amount = format_marked_size(profile, figures, weight_metric(weight));
	else if (weight_unit(weight) == UNIT_SECONDS)
		amount = format_seconds(value);
	else
		amount = g_strdup_printf("%.0f", value);
	g_string_append_printf(text, "%s%s %s", text->len ? ", " : "", weight.name, amount);
}

/* The weight that they are sorted by comes first. */
static char *format_figures(const struct profile *profile, struct weight order,
			    const struct figures *figures)
{
	GString *text = g_string_new(NULL);
	append_figure(text, profile, order, figures);
	for (size_t i = 0; i < G_N_ELEMENTS(shown_weights); i++) {
		struct weight weight = weight_named(shown_weights[i]);
		if (weight.metrics != order.metrics && weight_of(weight, figures) >= 0.001)
			append_figure(text, profile, weight, figures);
	}
	return g_string_free(text, FALSE);
}

static void put_stack(struct terminal *terminal, const struct profile *profile,
		      const struct stack_sum *sum)
{
	for (guint i = sum->depth; i-- > 0;) {
		const struct frame *frame = profile_frame(profile, sum->frames[i]);
		g_autofree char *place = g_strdup_printf(" (%s:%u)", frame->file, frame->line);
		terminal_pad(terminal, 6);
		terminal_put(terminal, INK_PLAIN, frame->function);
		terminal_put_tail(terminal, INK_FAINT, place,
				  terminal->style.width - terminal->column);
		terminal_end_line(terminal);
	}
}

void callers_write(const struct profile *profile, const struct report_style *style, FILE *out)
{
	struct place place = { find_path(profile, style->callers.file, NULL), style->callers.line };
	if (!place.file)
		return;
	g_autoptr(GArray) sums = stack_sums(profile, cut_at_place, &place);
	struct figures total = { 0 };
	for (guint i = 0; i < sums->len; i++)
		figures_add(&total, &g_array_index(sums, struct stack_sum, i).figures);
	struct weight order = style->weight.metrics ? style->weight : default_order(&total);
	g_array_sort_with_data(sums, heaviest_first, &order);

	struct terminal terminal = { .out = out, .style = *style };
	g_autofree char *name = format_place(profile, place.file, place.line);
	g_autofree char *in_all = format_figures(profile, order, &total);
	terminal_paragraph(&terminal, INK_BOLD, "%u %s to %s. With all that it calls: %s",
			   sums->len, sums->len == 1 ? "stack leads" : "stacks lead", name, in_all);
	double whole = weight_of(order, &total);
	for (guint i = 0; i < sums->len; i++) {
		const struct stack_sum *sum = &g_array_index(sums, struct stack_sum, i);
		g_autofree char *figures = format_figures(profile, order, &sum->figures);
		g_autofree char *share = g_strdup_printf(
			"%.0f%%", whole > 0 ? 100 * weight_of(order, &sum->figures) / whole : 0);
		terminal_end_line(&terminal);
		terminal_put_right(&terminal, INK_BOLD, share, 4);
		terminal_pad(&terminal, 2);
		terminal_paragraph(&terminal, INK_BOLD, "%s", figures);
		put_stack(&terminal, profile, sum);
	}
	terminal_end_line(&terminal);
	text_put_trust(&terminal, profile);
}
