#include <criterion/criterion.h>

#include "recording/scope.h"

Test(scope, by_default_only_installed_code_is_outside)
{
	static const struct {
		const char *path;
		enum standing standing;
	} cases[] = {
		{ "/srv/app/main.py", IN_SCOPE },
		{ "/srv/lib/python3-tools/x.py", IN_SCOPE },
		{ "/srv/my-site-packages/x.py", IN_SCOPE },
		{ "/venv/bin/job.py", IN_SCOPE },
		{ "/home/me/bin/tool", IN_SCOPE },
		{ "/venv/bin/gunicorn", LIBRARY },
		{ "/usr/lib/python3.11/json/decoder.py", LIBRARY },
		{ "/usr/lib64/python3.14t/os.py", LIBRARY },
		{ "/opt/lib/python312.zip/os.py", LIBRARY },
		{ "/usr/lib/python3/dist-packages/numpy/x.py", LIBRARY },
		{ "/venv/site-packages/x.py", LIBRARY },
		{ "<frozen os>", FILELESS },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		cr_expect_eq(scope_judge(&(struct scope){ 0 }, cases[i].path, "f", "/venv/bin"),
			     cases[i].standing, "%s", cases[i].path);
}

Test(scope, a_program_path_is_a_whole_directory)
{
	struct scope scope = { .program_path = "/srv/app" };
	cr_expect_eq(scope_judge(&scope, "/srv/app/x.py", "f", NULL), IN_SCOPE);
	cr_expect_eq(scope_judge(&scope, "/srv/app2/x.py", "f", NULL), LIBRARY);
	cr_expect_eq(scope_judge(&scope, "/srv/app/venv/site-packages/x.py", "f", NULL), LIBRARY);
	scope.program_path = "/venv/site-packages/mine";
	cr_expect_eq(scope_judge(&scope, "/venv/site-packages/mine/x.py", "f", NULL), IN_SCOPE);
}

Test(scope, a_function_pattern_matches_whole_names)
{
	g_autoptr(GPtrArray) patterns = g_ptr_array_new();
	g_ptr_array_add(patterns, "job.py:run");
	struct scope scope = { .only = patterns };
	cr_expect_eq(scope_judge(&scope, "/job.py", "Job.run", NULL), IN_SCOPE);
	cr_expect_eq(scope_judge(&scope, "/job.py", "run.<locals>.step", NULL), IN_SCOPE);
	cr_expect_eq(scope_judge(&scope, "/job.py", "rerun", NULL), EXCLUDED);
	cr_expect_eq(scope_judge(&scope, "/other.py", "run", NULL), EXCLUDED);
	scope.exclude = patterns;
	cr_expect_eq(scope_judge(&scope, "/job.py", "run", NULL), EXCLUDED);
}

Test(scope, a_chosen_function_is_matched_exactly_wherever_it_is)
{
	const char *path = "/venv/site-packages/job.py";
	struct scope scope = { 0 };
	scope_choose(&scope, "/venv/site-packages/job.py:run");
	scope_choose(&scope, "/venv/site-packages/job.py:run");
	cr_expect_eq(scope.chosen->len, 1);
	cr_expect_eq(scope_judge(&scope, path, "run", NULL), IN_SCOPE);
	cr_expect_eq(scope_judge(&scope, path, "run.<locals>.step", NULL), IN_SCOPE);
	cr_expect_eq(scope_judge(&scope, path, "Job.run", NULL), EXCLUDED);
	cr_expect_eq(scope_judge(&scope, path, "runner", NULL), EXCLUDED);
	cr_expect_eq(scope_judge(&scope, "/job.py", "run", NULL), EXCLUDED);
	g_ptr_array_unref(scope.chosen);
}

Test(scope, our_own_python_is_never_shown)
{
	struct scope scope = { .everything = true };
	cr_expect_eq(scope_judge(&scope, "/src/scalene_bpf/__init__.py", "start", NULL), EXCLUDED);
	cr_expect_eq(
		scope_judge(&scope, "/run/scalene-bpf-hook-1/sitecustomize.py", "<module>", NULL),
		EXCLUDED);
	cr_expect_eq(scope_judge(&scope, "/home/me/scalene_bpf/job.py", "f", NULL), IN_SCOPE);
}

Test(scope, either_name_of_a_linked_file_counts)
{
	const char *named = "/srv/current/x.py";
	const char *real = "/srv/releases/1/x.py";
	struct scope scope = { .program_path = "/srv/releases/1" };
	cr_expect_eq(scope_judge_linked(&scope, named, real, "f", NULL), IN_SCOPE);
	scope.program_path = "/srv/releases/2";
	cr_expect_eq(scope_judge_linked(&scope, named, real, "f", NULL), LIBRARY);
	scope.program_path = NULL;
	cr_expect_eq(scope_judge_linked(&scope, named, "/venv/site-packages/x.py", "f", NULL),
		     LIBRARY);
	cr_expect_eq(scope_judge_linked(&scope, "/venv/site-packages/x.py", real, "f", NULL),
		     LIBRARY);
}

Test(scope, a_frozen_programs_standard_library_is_outside)
{
	struct scope scope = { 0 };
	cr_expect_eq(scope_judge(&scope, "json/decoder.py", "f", NULL), LIBRARY);
	cr_expect_eq(scope_judge(&scope, "threading.py", "f", NULL), LIBRARY);
	cr_expect_eq(scope_judge(&scope, "main.py", "f", NULL), IN_SCOPE);
	cr_expect_eq(scope_judge(&scope, "shop/json.py", "f", NULL), IN_SCOPE);
	cr_expect_eq(scope_judge(&scope, "./json.py", "f", NULL), IN_SCOPE);
	cr_expect_eq(scope_judge(&scope, "/json/decoder.py", "f", NULL), IN_SCOPE);
}
