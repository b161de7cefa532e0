#include <criterion/criterion.h>
#include <unistd.h>

#include "gate/formats.h"
#include "profile/json/write.h"
#include "profile/merge/merge.h"

#define FIXTURE TESTS_DIRECTORY "/fixtures/format-1.json"

/* Returns the JSON of the fixture as three runs. Inlined, gcc 12 takes it for a dangling pointer.
 */
G_GNUC_NO_INLINE static char *repeated_fixture(void)
{
	char *paths[] = { FIXTURE, FIXTURE, FIXTURE };
	struct profile *sum = merge_paths(MERGE_RUNS, paths, G_N_ELEMENTS(paths), NULL);
	cr_assert_not_null(sum);
	char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);
	profile_write_json(sum, out);
	fclose(out);
	profile_destroy(sum);
	return text;
}

/* Compares the text with the fixture, and writes every format. */
static enum result judge(const GString *text, bool as_base, const struct policy *policy)
{
	static const char *const formats[] = {
		"text", "json", "markdown", "junit", "github", "html"
	};
	g_autofree char *path = NULL;
	SCOPED_FD int fd = g_file_open_tmp(NULL, &path, NULL);
	cr_assert_eq(write(fd, text->str, text->len), (ssize_t)text->len);
	struct paths paths[SIDES];
	paths[as_base ? BASE : NEW] = (struct paths){ &path, 1 };
	paths[as_base ? NEW : BASE] = (struct paths){ (char *[]){ FIXTURE, FIXTURE, FIXTURE }, 3 };
	struct verdict *verdict = verdict_create(policy, paths);
	unlink(path);
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
		g_autofree char *report = NULL;
		size_t size = 0;
		FILE *out = open_memstream(&report, &size);
		verdict_writer_named(formats[i])(verdict, &(struct report_style){ 0 }, out);
		fclose(out);
		cr_assert(size && g_utf8_validate(report, (gssize)size, NULL), "%s", formats[i]);
	}
	enum result result = verdict_result(verdict);
	verdict_destroy(verdict);
	return result;
}

Test(verdict, wrong_values_anywhere_are_refused_or_harmless)
{
	static const char *const values[] = { "0", "1e17", "1e-300", "7", "900", "-1", "null" };
	g_autoptr(GRand) random = g_rand_new_with_seed(6);
	g_autofree char *text = repeated_fixture();
	struct policy *policy = policy_create();
	cr_assert(policy_add_line(policy, "*: cpu <= 1min", NULL));
	g_autoptr(GString) damaged = g_string_new(text);
	cr_assert_eq(judge(damaged, false, policy), RESULT_PASS);

	const char *runs = strstr(text, "\"runs\"");
	unsigned results[RESULT_CANNOT_COMPARE + 1] = { 0 };
	for (unsigned round = 0; round < 150; round++) {
		/* Half of the damage is to the runs, which are a small part of the file. */
		size_t at = round % 2 ? (size_t)(runs - text) +
						(size_t)g_rand_int_range(random, 0, 3000)
				      : (size_t)g_rand_int_range(random, 0, (int)strlen(text));
		at += strcspn(text + at, "0123456789");
		g_string_assign(damaged, text);
		g_string_erase(damaged, (gssize)at, (gssize)strspn(text + at, "0123456789."));
		g_string_insert(damaged, (gssize)at, values[round % G_N_ELEMENTS(values)]);
		results[judge(damaged, round % 4 < 2, policy)]++;
	}
	cr_expect(results[RESULT_PASS] && results[RESULT_CANNOT_COMPARE]);
	policy_destroy(policy);
}
