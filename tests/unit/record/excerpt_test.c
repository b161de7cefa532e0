#include <criterion/criterion.h>

#include "made_stacks.h"
#include "record/push/excerpt.h"
#include "record/push/labels.h"
#include "report/stacks/pprof.h"

/* Each stack as "OPERATION: OUTER;INNER AMOUNT". */
static GPtrArray *describe(const struct profile *excerpt, struct weight weight)
{
	GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
	for (guint i = 0; i < excerpt->stacks->len; i++) {
		const struct stack *stack = &g_array_index(excerpt->stacks, struct stack, i);
		const struct operation *operation = stack_operation(excerpt, stack);
		GString *line = g_string_new(operation ? operation->name : "");
		for (guint at = 0; at < stack->frames->len; at++)
			g_string_append_printf(
				line, "%s%s", at ? ";" : ": ",
				profile_frame(excerpt, g_array_index(stack->frames, uint32_t, at))
					->function);
		g_string_append_printf(line, " %g", weight_of(weight, &stack->figures));
		g_ptr_array_add(lines, g_string_free(line, FALSE));
	}
	return lines;
}

static double sum_of(const struct profile *profile, struct weight weight)
{
	double sum = 0;
	for (guint i = 0; i < profile->stacks->len; i++)
		sum += weight_of(weight, &g_array_index(profile->stacks, struct stack, i).figures);
	return sum;
}

Test(excerpt, threads_are_summed_and_frames_are_named_by_line)
{
	struct profile *profile = profile_create();
	uint32_t frames[] = { add_frame(profile, "/srv/app.py", "<module>", 3),
			      add_frame(profile, "/v/site-packages/orm/q.py", "run\n", 9),
			      add_frame(profile, "libz.so.1", "deflate", 0) };
	uint32_t operation = add_operation(profile, "GET /");
	add_stack(profile, frames, 3, operation)->of[IN_USE_MB] = 3;
	add_stack(profile, frames, 3, operation)->of[IN_USE_MB] = 4;
	add_stack(profile, frames, 1, 0)->of[IN_USE_MB] = 2;
	add_stack(profile, frames, 0, 0)->of[IN_USE_MB] = 1;
	add_stack(profile, frames, 2, 0)->of[WAIT_SEC] = 9;
	profile->unattributed.of[IN_USE_MB] = 5;

	struct weight weight = weight_named("in-use");
	struct profile *excerpt = excerpt_create(profile, weight);
	g_autoptr(GPtrArray) lines = describe(excerpt, weight);
	cr_assert_eq(lines->len, 4);
	cr_expect_str_eq(lines->pdata[0], ": [unattributed] 5");
	cr_expect_str_eq(lines->pdata[1],
			 "GET /: <module> (/srv/app.py:3);run␊ (orm/q.py:9);deflate (libz.so.1) 7");
	cr_expect_str_eq(lines->pdata[2], ": <module> (/srv/app.py:3) 2");
	cr_expect_str_eq(lines->pdata[3], ": [no Python frames] 1");
	cr_expect_null(excerpt_create(profile, weight_named("cpu")));
	profile_destroy(excerpt);
	profile_destroy(profile);
}

Test(excerpt, a_deep_stack_keeps_its_innermost_frames)
{
	struct profile *profile = profile_create();
	uint32_t frames[3 * MAX_EXCERPT_DEPTH] = { add_frame(profile, "a.py", "recurse", 1) };
	frames[G_N_ELEMENTS(frames) - 1] = add_frame(profile, "a.py", "leaf", 2);
	add_stack(profile, frames, G_N_ELEMENTS(frames), 0)->of[NATIVE_SEC] = 1;
	struct profile *excerpt = excerpt_create(profile, weight_named("cpu"));
	g_autoptr(GPtrArray) lines = describe(excerpt, weight_named("cpu"));
	cr_expect_eq(g_array_index(excerpt->stacks, struct stack, 0).frames->len,
		     MAX_EXCERPT_DEPTH);
	cr_expect(g_str_has_prefix(lines->pdata[0], ": [outer frames];recurse"));
	cr_expect(g_str_has_suffix(lines->pdata[0], ";leaf (a.py:2) 1"));
	profile_destroy(excerpt);
	profile_destroy(profile);
}

/* gzip ends with the length of what it holds. */
static uint32_t plain_size(GBytes *packed)
{
	uint32_t size = 0;
	memcpy(&size, (const char *)g_bytes_get_data(packed, NULL) + g_bytes_get_size(packed) - 4,
	       4);
	return GUINT32_FROM_LE(size);
}

static void check_folding(int name_length, guint frame_count, bool lines_fit)
{
	struct profile *profile = profile_create();
	for (guint i = 0; i < frame_count; i++) {
		g_autofree char *name = g_strdup_printf("%0*u", name_length, i);
		add_frame(profile, name, name, MAX_SOURCE_LINES - i);
		add_operation(profile, name);
	}
	uint32_t frames[2] = { 0 };
	for (guint i = 0; i < 40000; i++) {
		if (++frames[1] == frame_count) {
			frames[0]++;
			frames[1] = 0;
		}
		add_stack(profile, frames, 2, i % 150 + 1)->of[WAIT_SEC] = 1e4 + i;
	}
	struct weight weight = weight_named("wait");
	struct profile *excerpt = excerpt_create(profile, weight);
	cr_expect_eq(sum_of(excerpt, weight), sum_of(profile, weight));
	cr_expect_leq(excerpt->stacks->len, 16000);
	cr_expect_eq(excerpt->operations->len, MAX_EXCERPT_OPERATIONS + 1);
	g_autoptr(GBytes) pprof =
		pprof_of_one_weight(excerpt, weight, &(struct pprof_type){ "a", "b", "c" });
	cr_expect_leq(plain_size(pprof), MAX_EXCERPT_BYTES);
	cr_expect_geq(plain_size(pprof), MAX_EXCERPT_BYTES / 2);

	g_autoptr(GPtrArray) lines = describe(excerpt, weight);
	g_ptr_array_add(lines, NULL);
	g_autofree char *all = g_strjoinv("\n", (char **)lines->pdata);
	cr_expect(g_str_has_suffix(lines->pdata[0], " 49999"), "the heaviest is whole");
	cr_expect(strstr(all, ": [other stacks];"));
	cr_expect_eq(!strstr(all, ": [other stacks] "), lines_fit);
	profile_destroy(excerpt);
	profile_destroy(profile);
}

Test(excerpt, the_tail_is_folded_to_fit_and_the_total_is_kept)
{
	check_folding(1, 200, true);
	check_folding(1, 20000, false);
	check_folding(2000, 500, false);
}

Test(excerpt, long_text_is_cut_between_characters)
{
	for (int shift = 0; shift < 3; shift++) {
		g_autoptr(GString) text = g_string_new_len("ab", shift);
		while (text->len < 2 * MAX_LABEL_BYTES)
			g_string_append(text, "€");
		g_string_append_len(text, "yz", shift);
		g_autofree char *cut = label_text(text->str);
		cr_expect(g_utf8_validate(cut, -1, NULL) && strstr(cut, "€...€"));
		cr_expect_leq(strlen(cut), MAX_LABEL_BYTES);
	}
}
