#include <criterion/criterion.h>

#include "recording/source_text.h"

static GPtrArray *split(const char *text, bool is_exact)
{
	g_autoptr(GString) bytes = g_string_new(text);
	GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
	cr_expect_eq(source_text_split(bytes, lines), is_exact, "%s", text);
	return lines;
}

Test(source_text, codecs_go_by_pythons_names)
{
	static const char *const cases[][2] = {
		{ "# coding: mac_roman\n\x8e", "é\n" },
		{ "#!/bin/python\n# -*- coding: Latin-1-unix -*-\n\xc3\xa9", "Ã©\n" },
		{ "# vim: set fileencoding=sjis :\n\x8c\x76\\", "計\\\n" },
		{ "# coding=utf-8-dos\n\xc3\xa9", "é\n" },
		{ "\n\n# coding: latin-1\n\xc3\xa9", "é\n" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GPtrArray) lines = split(cases[i][0], true);
		cr_expect_str_eq(lines->pdata[lines->len - 1], cases[i][1], "%s", cases[i][0]);
	}
	g_ptr_array_unref(split("# coding: unheard-of\n\xe9", false));
}

Test(source_text, code_fits_only_where_it_could_be)
{
	g_autoptr(GPtrArray) lines = split("# a comment\n"
					   "class Job:\n"
					   "\t@route(\n"
					   "\t\t'/')\n"
					   "\tasync def run(self): stop()\n"
					   "\n"
					   "# another\n"
					   "stop()\n",
					   true);
	cr_expect(source_text_fits(lines, "<module>", 1));
	cr_expect(source_text_fits(lines, "Job", 2));
	cr_expect(source_text_fits(lines, "Job.run", 3));
	cr_expect(source_text_fits(lines, "Job.run.<locals>.<lambda>", 5));
	cr_expect(source_text_fits(lines, NULL, 8));
	cr_expect_not(source_text_fits(lines, "Jo", 2));
	cr_expect_not(source_text_fits(lines, "Job.walk", 3));
	cr_expect_not(source_text_fits(lines, "Job", 1));
	cr_expect_not(source_text_fits(lines, "stop", 8));
	for (uint32_t line = 6; line <= 9; line++)
		cr_expect_eq(source_text_fits(lines, NULL, line), line == 8);
}
