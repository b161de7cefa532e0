#include "util/python_syntax.h"

#include <criterion/criterion.h>

Test(python_syntax, strings_and_comments_are_not_code)
{
	const char *cases[][2] = {
		{ "a = '#' # it's\r\nb", "a =  \nb\n" },
		{ "\"\"\"one\nimport \" two\"\"\"; c\rd", "; c\nd\n" },
		{ "'a\\'b' + \"c\\\nd\" + e", " +  + e\n" },
		{ "'never closed\nf", "\nf\n" },
		{ "import a, \\\r\n b", "import a, \\\n b\n" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *code = python_bare_code(cases[i][0]);
		cr_expect_str_eq(code, cases[i][1]);
	}
}

Test(python_syntax, a_statement_stays_open_across_lines)
{
	struct python_scanner scanner = { 0 };
	const char *lines[] = { "f(')',  # )\n", "  1) + \\\n", "  \"\"\"(\n", "\"\"\"\n" };
	for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
		python_scan_line(&scanner, lines[i]);
		cr_expect_eq(python_statement_is_open(&scanner), i + 1 < G_N_ELEMENTS(lines));
	}
}

Test(python_syntax, a_header_needs_its_whole_keyword)
{
	const char *rest = NULL;
	cr_expect_eq(python_header("\tasync  def\t_run(self):", &rest), HEADER_FUNCTION);
	cr_expect_str_eq(rest, "_run(self):");
	cr_expect_eq(python_header("async for a in b:", NULL), HEADER_LOOP);
	cr_expect_eq(python_header("while(True):", NULL), HEADER_LOOP);
	cr_expect_eq(python_header("type Pair[T] = tuple[T, T]", NULL), HEADER_TYPE_ALIAS);
	const char *others[] = { "default = 1", "for_each()", "classé = 1",
				 "type(a)",     "type = 1",   "" };
	for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
		cr_expect_eq(python_header(others[i], NULL), HEADER_NONE, "%s", others[i]);
}
