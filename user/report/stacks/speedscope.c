#include "report/stacks/speedscope.h"

#include "profile/json/stream.h"
#include "report/findings.h"

#define SCHEMA "https://www.speedscope.app/file-format-schema.json"

static void write_frames(const struct profile *profile, FILE *out)
{
	for (guint i = 0; i < profile->frames->len; i++) {
		const struct frame *frame = profile_frame(profile, i);
		json_t *object = json_pack("{ss ss}", "name", frame->function, "file", frame->file);
		if (frame->line)
			set_figure(object, "line", frame->line);
		put_json(out, separator(i), object);
	}
	put_json(out, separator(profile->frames->len), json_pack("{ss}", "name", NO_FRAMES));
	put_json(out, separator(1), json_pack("{ss}", "name", UNATTRIBUTED_FRAME));
}

static double in_units(struct weight weight, const struct figures *figures)
{
	return weight_unit(weight) == UNIT_SECONDS ? weight_of(weight, figures)
						   : (double)weight_as_integer(weight, figures, 1);
}

static void write_samples(const struct profile *profile, struct weight weight, const char *name,
			  const GPtrArray *stacks, FILE *out)
{
	static const char *const units[] = {
		[UNIT_SECONDS] = "seconds", [UNIT_MB] = "bytes", [UNIT_COUNT] = "none"
	};
	json_t *weights = json_array();
	double total = 0;
	fputs("{\"samples\":[", out);
	for (guint i = 0; stacks && i < stacks->len; i++) {
		const struct stack *stack = stacks->pdata[i];
		if (stack->frames->len)
			put_indexes(out, separator(i), stack->frames);
		else
			fprintf(out, "%s[%u]", separator(i), profile->frames->len);
		double value = in_units(weight, &stack->figures);
		json_array_append_new(weights, figure_json(value));
		total += value;
	}
	const char *caveat = weight_caveat(weight, profile);
	g_autofree char *title = g_strdup_printf("%s: %s%s%s", name, weight.name,
						 caveat ? ", " : "", caveat ? caveat : "");
	put_members(out, "],\n",
		    json_pack("{ss ss ss si so so}", "type", "sampled", "name", title, "unit",
			      units[weight_unit(weight)], "startValue", 0, "endValue",
			      figure_json(total), "weights", weights));
	fputc('}', out);
}

static void write_unattributed(const struct profile *profile, struct weight weight, FILE *out)
{
	g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	g_array_append_vals(frames, &(uint32_t){ profile->frames->len + 1 }, 1);
	struct stack stack = { .frames = frames, .figures = profile->unattributed };
	g_autoptr(GPtrArray) stacks = g_ptr_array_new();
	g_ptr_array_add(stacks, &stack);
	write_samples(profile, weight, "no thread", stacks, out);
}

/* Returns the position, among those written, of the heaviest thread. */
static guint write_threads(const struct profile *profile, struct weight weight, FILE *out)
{
	g_autofree GPtrArray **by_thread = g_new0(GPtrArray *, profile->threads->len);
	for (guint i = 0; i < profile->stacks->len; i++) {
		struct stack *stack = &g_array_index(profile->stacks, struct stack, i);
		if (in_units(weight, &stack->figures) <= 0)
			continue;
		if (!by_thread[stack->thread])
			by_thread[stack->thread] = g_ptr_array_new();
		g_ptr_array_add(by_thread[stack->thread], stack);
	}

	guint written = 0;
	guint heaviest = 0;
	double most = 0;
	for (guint i = 0; i < profile->threads->len; i++) {
		const struct task *thread = &g_array_index(profile->threads, struct task, i);
		g_autoptr(GPtrArray) stacks = by_thread[i];
		if (!stacks)
			continue;
		if (weight_of(weight, &thread->figures) > most) {
			most = weight_of(weight, &thread->figures);
			heaviest = written;
		}
		g_autofree char *name = g_strdup_printf(
			"%s (process %u, thread %u)", thread->name,
			g_array_index(profile->processes, struct task, thread->process).id,
			thread->id);
		fputs(separator(written++), out);
		write_samples(profile, weight, name, stacks, out);
	}
	if (in_units(weight, &profile->unattributed) > 0) {
		fputs(separator(written++), out);
		write_unattributed(profile, weight, out);
	}
	/* speedscope refuses a file with no profile. */
	if (!written)
		write_samples(profile, weight, "no samples", NULL, out);
	return heaviest;
}

void speedscope_write(const struct profile *profile, const struct report_style *style, FILE *out)
{
	g_autofree char *command = format_command(profile);
	put_members(out, "{",
		    json_pack("{ss ss ss}", "$schema", SCHEMA, "name", command, "exporter",
			      "scalene-bpf"));
	fputs(",\n\"shared\":{\"frames\":[", out);
	write_frames(profile, out);
	fputs("]},\n\"profiles\":[", out);
	guint heaviest = write_threads(profile, weight_or_cpu(style->weight), out);
	fprintf(out, "],\n\"activeProfileIndex\":%u}\n", heaviest);
	weight_say_if_empty(weight_or_cpu(style->weight), profile);
}
