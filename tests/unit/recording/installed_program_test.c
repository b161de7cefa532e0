#include <criterion/criterion.h>

#include "recording/installed_program.h"
#include "recording/scope.h"

#define SCRIPT(from, main)                                                                         \
	"#!/venv/bin/python\nimport re\nimport sys\nfrom " from " import " main                    \
	"\nif __name__ == '__main__':\n    sys.argv[0] = re.sub(r'x', '', sys.argv[0])\n"          \
	"    sys.exit(" main "())\n"

static char *packages_of(const char *line, const char *text, bool *is_hosted)
{
	g_auto(GStrv) command = g_strsplit(line, "|", -1);
	struct installed_program program;
	installed_program_init(&program);
	installed_program_learn(&program, command, entry_point_of(command).script, text);
	g_ptr_array_add(program.packages, NULL);
	char *names = g_strjoinv(" ", (char **)program.packages->pdata);
	*is_hosted = program.is_hosted;
	installed_program_clear(&program);
	return names;
}

Test(installed_program, a_command_line_names_the_program_and_not_its_host)
{
	static const struct {
		const char *line, *text, *packages;
		bool is_hosted;
	} cases[] = {
		{ "python|-m|pylint|shop.views", NULL, "pylint", false },
		{ "python|-X|dev|-Ommypy.dmypy", NULL, "mypy", false },
		{ "python|/bin/black|a:b", SCRIPT("black.cli", "main"), "black", false },
		{ "python|/v/site-packages/tool/run.py", NULL, "tool", false },
		{ "python|job.py|-m|pylint", NULL, "", false },
		{ "python|-c|pass|-m|pylint", NULL, "", false },
		{ "python|-m", NULL, "", false },
		{ "", NULL, "", false },
		{ "python|-m|uvicorn|--host|a.example|shop.api:app", NULL, "shop", true },
		{ "python|/bin/gunicorn|-k|gevent.Worker|-b|unix:s|shop.wsgi",
		  SCRIPT("gunicorn.app.wsgiapp", "run"), "shop", true },
		{ "python|-m|gunicorn|localhost:80|shop:make()", NULL, "shop", true },
		{ "gunicorn: worker [shop.wsgi:app]", NULL, "shop", true },
		{ "python|-m|celery|-A|shop|worker", NULL, "shop", true },
		{ "python|-m|flask|--app=shop|run", NULL, "shop", true },
		{ "python|-m|pytest|-p|xdist.plugin|numpy.py|tests", NULL, "", true },
		{ "python|-m|coverage|run|-m|pytest", NULL, "", true },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		bool is_hosted = false;
		g_autofree char *packages = packages_of(cases[i].line, cases[i].text, &is_hosted);
		cr_expect_str_eq(packages, cases[i].packages, "%s: %s", cases[i].line, packages);
		cr_expect_eq(is_hosted, cases[i].is_hosted, "%s", cases[i].line);
	}
}

Test(installed_program, a_script_with_code_of_its_own_is_no_console_script)
{
	cr_expect_null(console_script_package(SCRIPT("tool", "main") "work()\n"));
	cr_expect_null(console_script_package("import requests\n" SCRIPT("tool", "main")));
	cr_expect_null(console_script_package("from tool import main\nsys.exit(other())\n"));
	cr_expect_null(console_script_package("sys.exit("));
}

Test(installed_program, only_its_own_package_joins_the_scope)
{
	struct installed_program program;
	installed_program_init(&program);
	installed_program_add(program.packages, "tool");
	installed_program_add(program.launchers, "/home/me/bin/tool");
	struct scope scope = { 0 };
	const char *own = "/v/site-packages/tool/x.py";
	cr_expect_eq(scope_fit(&scope, &program, own, LIBRARY), INSTALLED_PROGRAM);
	cr_expect_eq(scope_fit(&scope, &program, own, EXCLUDED), EXCLUDED);
	cr_expect_eq(scope_fit(&scope, &program, "/v/site-packages/toolz/x.py", LIBRARY), LIBRARY);
	cr_expect_eq(scope_fit(&scope, &program, "/lib/python3.12/tool.py", LIBRARY), LIBRARY);
	cr_expect_eq(scope_fit(&scope, &program, "/home/me/bin/tool", IN_SCOPE), LIBRARY);
	scope.program_path = "/srv";
	cr_expect_eq(scope_fit(&scope, &program, own, LIBRARY), LIBRARY);
	installed_program_clear(&program);
}

Test(installed_program, profile_only_reaches_a_package_by_its_whole_name)
{
	static const struct {
		const char *pattern;
		enum standing standing;
	} cases[] = {
		{ "fastapi", IN_SCOPE },
		{ "site-packages/fastapi/", IN_SCOPE },
		{ "fastapi/encoders.py:encode", IN_SCOPE },
		{ "fastapi/encoders.py:other", EXCLUDED },
		{ "fast", LIBRARY },
		{ "encoders.py", LIBRARY },
		{ "/srv/shop", LIBRARY },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GPtrArray) only = g_ptr_array_new();
		g_ptr_array_add(only, (char *)cases[i].pattern);
		cr_expect_eq(scope_judge(&(struct scope){ .only = only },
					 "/srv/shop/venv/site-packages/fastapi/encoders.py",
					 "encode", NULL),
			     cases[i].standing, "%s", cases[i].pattern);
	}
}
