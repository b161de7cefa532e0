#include <criterion/criterion.h>

#include "profile/file_names.h"

Test(file_names, each_has_its_package_and_no_two_are_alike)
{
	static const char *const cases[][2] = {
		{ "/v/lib/python3.12/site-packages/fastapi/encoders.py", "fastapi/encoders.py" },
		{ "/usr/lib/python3.12/asyncio/events.py", "asyncio/events.py" },
		{ "/one/site-packages/six.py", "/one/site-packages/six.py" },
		{ "/two/site-packages/six.py", "/two/site-packages/six.py" },
		{ "/srv/app/manage.py", "manage.py" },
		{ "/srv/app/shop/views.py", "shop/views.py" },
		{ "/opt/tool/__init__.py", "tool/__init__.py" },
		{ "/opt/tool/cli.py", "tool/cli.py" },
		{ "/x/a/util/helpers.py", "a/util/helpers.py" },
		{ "/x/b/util/helpers.py", "b/util/helpers.py" },
		{ "<string>", "<string>" },
		{ "/v/site-packages/", "/v/site-packages/" },
	};
	struct profile *profile = profile_create();
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		profile_add_file(profile, cases[i][0]);
	{
		SCOPED_FILE_NAMES *names = file_names_create(profile);
		for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
			cr_expect_str_eq(file_name(names, cases[i][0]), cases[i][1]);
		cr_expect_str_eq(file_name(names, "/else/where/manage.py"), "where/manage.py");
	}
	profile_destroy(profile);
}
