#include <criterion/criterion.h>
#include <unistd.h>

#include "record/push/variables.h"
#include "util/streams.h"

#define TOKEN "PYROSCOPE_AUTH_TOKEN"

static GHashTable *read_text(const char *text, size_t size)
{
	g_autofree char *path = NULL;
	SCOPED_FD int fd = g_file_open_tmp(NULL, &path, NULL);
	cr_assert(write_fully(fd, text, size));
	GHashTable *variables = variables_read(path, NULL);
	unlink(path);
	return variables;
}

Test(variables, a_file_as_people_write_it)
{
	g_setenv(TOKEN, "overruled", TRUE);
	const struct {
		const char *text, *value;
	} cases[] = {
		{ TOKEN "=a=b#c$d", "a=b#c$d" },
		{ "\xef\xbb\xbf" TOKEN "=a\r\n\r\n", "a" },
		{ "# old Mac\r  export  " TOKEN " = a b  # why\r", "a b" },
		{ "OTHER=\"the program's\n" TOKEN "=\"a \\\" #b\" # why\n", "a \" #b" },
		{ TOKEN "='a\\b'", "a\\b" },
		{ TOKEN "=", NULL },
		{ TOKEN "=\"\"", NULL },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GHashTable) variables = read_text(cases[i].text, strlen(cases[i].text));
		cr_assert(variables, "%s", cases[i].text);
		cr_expect_eq(g_strcmp0(g_hash_table_lookup(variables, TOKEN), cases[i].value), 0,
			     "%s", cases[i].text);
	}
	cr_expect_str_eq(g_getenv(TOKEN), "overruled");
}

Test(variables, a_file_that_is_no_list_of_them_is_refused)
{
	const char *const texts[] = { "", "=", TOKEN, TOKEN "='a", TOKEN ": a=b", TOKEN "='a' b" };
	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		cr_expect_null(read_text(texts[i], strlen(texts[i])), "%s", texts[i]);
	cr_expect_null(read_text("\xff\xfeP\0Y\0", 6));
}

Test(variables, only_ours_are_adopted_across_sudo)
{
	variables_adopt("LD_AUDIT=a");
	variables_adopt("OTEL_EXPORTER_OTLP_PROFILES_HEADERS=a=b");
	cr_expect_null(g_getenv("LD_AUDIT"));
	cr_expect_str_eq(g_getenv("OTEL_EXPORTER_OTLP_PROFILES_HEADERS"), "a=b");
}
