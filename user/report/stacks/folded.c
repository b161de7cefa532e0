#include "report/stacks/folded.h"

#include <inttypes.h>

#include "profile/stack_sums.h"

#define MICROSECONDS_PER_SEC 1e6

static GPtrArray *frame_labels(const struct profile *profile)
{
	GPtrArray *labels = g_ptr_array_new_with_free_func(g_free);
	for (guint i = 0; i < profile->frames->len; i++) {
		const struct frame *frame = profile_frame(profile, i);
		g_autofree char *label =
			frame->line ? g_strdup_printf("%s (%s:%u)", frame->function, frame->file,
						      frame->line)
				    : g_strdup_printf("%s (%s)", frame->function, frame->file);
		/* The format has no way to escape its separator. */
		g_ptr_array_add(labels, g_strdelimit(printable(label), ";", ':'));
	}
	return labels;
}

/* The format has no room for remarks either, so they go to standard error. */
static void say_caveats(const struct profile *profile, struct weight weight)
{
	const char *caveat = weight_caveat(weight, profile);
	weight_say_if_empty(weight, profile);
	if (caveat && weight_of(weight, &profile->totals) > 0)
		say("in the folded stacks, \"%s\" is %s", weight.name, caveat);
}

void folded_write(const struct profile *profile, const struct report_style *style, FILE *out)
{
	struct weight weight = weight_or_cpu(style->weight);
	g_autoptr(GPtrArray) labels = frame_labels(profile);
	g_autoptr(GArray) sums = stack_sums(profile, NULL, NULL);
	for (guint i = 0; i < sums->len; i++) {
		const struct stack_sum *sum = &g_array_index(sums, struct stack_sum, i);
		int64_t value = weight_as_integer(weight, &sum->figures, MICROSECONDS_PER_SEC);
		if (value <= 0)
			continue;
		for (guint at = 0; at < sum->depth; at++) {
			fputs(at ? ";" : "", out);
			fputs(labels->pdata[sum->frames[at]], out);
		}
		fprintf(out, "%s %" PRId64 "\n", sum->depth ? "" : NO_FRAMES, value);
	}
	int64_t rest = weight_as_integer(weight, &profile->unattributed, MICROSECONDS_PER_SEC);
	if (rest > 0)
		fprintf(out, UNATTRIBUTED_FRAME " %" PRId64 "\n", rest);
	say_caveats(profile, weight);
}
