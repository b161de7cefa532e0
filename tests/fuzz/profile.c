/* The profile loader, and every format, merge and diff on whatever it accepts. */
#include "fuzz.h"
#include "gate/formats.h"
#include "profile/json/read.h"
#include "profile/merge/merge.h"
#include "recording/rescope.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

/* Most changes of bytes only break the syntax, so half the time one value gets an extreme one. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	static const char *const values[] = {
		"0",          "1",          "-1",
		"7",          "1e308",      "-1e308",
		"1e-308",     "1e15",       "999999",
		"2147483648", "4294967295", "9223372036854775807",
		"null",       "true",       "[]",
		"{}",         "\"\"",       "\"\\u001b[2J\\n</script>\\u202e\"",
	};
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	g_autoptr(GString) text = g_string_new_len((const char *)data, (gssize)size);
	const char *mark = text->str + g_rand_int(random) % (size + 1);
	mark += strcspn(mark, ":[,");
	size_t length = *mark ? strcspn(mark + 1, ":,[]{}") : 0;
	if (!length || g_rand_boolean(random))
		return LLVMFuzzerMutate(data, size, max_size);
	gssize start = mark + 1 - text->str;
	g_string_erase(text, start, (gssize)length);
	g_string_insert(text, start, values[g_rand_int(random) % G_N_ELEMENTS(values)]);
	memcpy(data, text->str, MIN(text->len, max_size));
	return MIN(text->len, max_size);
}

static void write_as(const struct profile *profile, const struct format *format,
		     const struct report_style *style)
{
	g_autofree char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);
	format->write(profile, style, out);
	fclose(out);
	if (format == format_for("x.txt"))
		g_assert_null(memchr(text, '\033', size));
	if (format == format_for("x.json") || format == format_for("x.sbpf")) {
		g_autoptr(GError) error = NULL;
		profile_destroy(profile_load(fuzz_file((const uint8_t *)text, size), &error));
		g_assert_no_error(error);
	}
}

static void merge_and_compare(const char *path)
{
	char *twice[] = { (char *)path, (char *)path };
	profile_destroy(merge_paths(MERGE_PARTS, twice, G_N_ELEMENTS(twice), NULL));

	struct policy *policy = policy_create();
	g_assert_true(policy_add_line(policy, "peak <= 1MB", NULL));
	struct paths sides[SIDES] = { { twice, 1 }, { twice, 1 } };
	struct verdict *verdict = verdict_create(policy, sides);
	static const char *const formats[] = {
		"text", "json", "markdown", "junit", "github", "html"
	};
	FILE *out = fopen("/dev/null", "w");
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		verdict_writer_named(formats[i])(verdict, &(struct report_style){ .width = 80 },
						 out);
	fclose(out);
	verdict_destroy(verdict);
	policy_destroy(policy);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GError) error = NULL;
	struct profile *profile = profile_load(fuzz_file(data, size), &error);
	g_assert_true(!profile != !error);
	if (!profile)
		return 0;
	g_autofree char *list = format_endings();
	g_auto(GStrv) endings = g_strsplit_set(list, ", ", -1);
	struct report_style style = { .width = 40 + (int)(size % 100) };
	for (char **ending = endings; *ending; ending++) {
		g_autofree char *name = g_strconcat("x", *ending, NULL);
		if (format_for(name))
			write_as(profile, format_for(name), &style);
	}
	style.callers = (struct place){ ".py", size % 8 };
	write_as(profile, format_for("x.txt"), &style);
	profile_rescope(profile, &(struct scope){ .everything = size % 2 });
	write_as(profile, format_for("x.txt"),
		 &(struct report_style){ .width = style.width, .text.full = true });
	write_as(profile, format_for("x.sbpf"), &style);
	profile_destroy(profile);
	merge_and_compare(fuzz_file(data, size));
	return 0;
}
