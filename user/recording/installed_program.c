#include "recording/installed_program.h"

#include "profile/packages.h"

#define MAX_ARGUMENTS 256
#define MAX_NAME_BYTES 200
#define IDENTIFIER G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_"

/* These run someone else's code, which is then the program. */
static const char *const hosts[] = {
	"_pytest",  "aiohttp",     "arq",       "behave",    "celery",
	"coverage", "daphne",      "debugpy",   "django",    "dramatiq",
	"fastapi",  "fastapi_cli", "flask",     "granian",   "gunicorn",
	"huey",     "hypercorn",   "ipykernel", "IPython",   "ipykernel_launcher",
	"litestar", "locust",      "nose2",     "pytest",    "quart",
	"rq",       "sanic",       "scrapy",    "streamlit", "twisted",
	"uvicorn",  "waitress",    NULL,
};
/* With these a host is told where the application is. */
static const char *const application_options[] = { "-A",       "--app",      "-m",
						   "--pyargs", "--settings", NULL };
/* These name code too, but it is the server's. */
static const char *const server_options[] = {
	"-k", "--worker-class", "--logger-class", "--loop", "--http", "--ws", "-p", "-P", "--pool",
	"-b", "--bind",         "--host",         NULL
};

struct entry_point entry_point_of(char **command)
{
	char **at = command + (command[0] != NULL);
	for (; *at; at++) {
		const char *word = *at;
		if (word[0] != '-')
			return (struct entry_point){ .script = word, .arguments = at + 1 };
		if (word[1] == '-')
			continue;
		const char *with_value = strpbrk(word, "cmWX");
		const char *value = with_value && with_value[1] ? with_value + 1 : NULL;
		if (with_value && !value && at[1])
			value = *++at;
		if (with_value && *with_value == 'm')
			return (struct entry_point){ .module = value, .arguments = at + 1 };
		if (!word[1] || (with_value && *with_value == 'c'))
			break;
	}
	return (struct entry_point){ .arguments = at + g_strv_length(at) };
}

/* The first part of a dotted name, or NULL if it does not begin as one. */
static char *top_of(const char *name)
{
	size_t length = strspn(name, IDENTIFIER);
	return length && length <= MAX_NAME_BYTES && !g_ascii_isdigit(name[0])
		       ? g_strndup(name, length)
		       : NULL;
}

static bool is_boilerplate(const char *code)
{
	static const char *const lines[] = { "", "import re", "import sys", "' '''", NULL };
	static const char *const beginnings[] = { "#",           "'''exec'",      "if __name__",
						  "if sys.argv", "elif sys.argv", "sys.argv[0]",
						  "sys.exit(" };
	for (size_t i = 0; i < G_N_ELEMENTS(beginnings); i++)
		if (g_str_has_prefix(code, beginnings[i]))
			return true;
	return g_strv_contains(lines, code);
}

/* pip, uv, conda and installer all write "from PACKAGE import MAIN" and "sys.exit(MAIN())". */
char *console_script_package(const char *text)
{
	const char *call = strstr(text, "sys.exit(");
	g_autofree char *function = call ? top_of(call + strlen("sys.exit(")) : NULL;
	if (!function)
		return NULL;
	g_autofree char *ending = g_strconcat(" import ", function, NULL);
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	char *package = NULL;
	for (char **line = lines; *line; line++) {
		const char *code = g_strstrip(*line);
		if (!package && g_str_has_prefix(code, "from ") && g_str_has_suffix(code, ending)) {
			package = top_of(code + strlen("from "));
		} else if (!is_boilerplate(code)) {
			g_free(package);
			return NULL;
		}
	}
	return package;
}

static bool add_package(struct installed_program *program, const char *name)
{
	g_autofree char *package = top_of(name);
	return package && !g_strv_contains(hosts, package) &&
	       installed_program_add(program->packages, package);
}

/* "shop:app", "shop.wsgi" or "shop:create()", and not a file or an address. */
static bool names_application(const char *word)
{
	const char *rest = word + strspn(word, IDENTIFIER ".");
	if (*rest == ':')
		return g_ascii_isalpha(rest[1]) || rest[1] == '_';
	return !*rest && strchr(word, '.') && !g_str_has_suffix(word, ".py");
}

static bool learn_application(struct installed_program *program, char **arguments)
{
	bool is_new = false;
	for (int i = 0; i < MAX_ARGUMENTS && arguments[i]; i++) {
		const char *word = arguments[i];
		const char *before = i ? arguments[i - 1] : "";
		g_autofree char *option = g_strndup(word, strcspn(word, "="));
		if (word[strlen(option)] && g_strv_contains(application_options, option))
			is_new |= add_package(program, word + strlen(option) + 1);
		else if (g_strv_contains(application_options, before) ||
			 (names_application(word) && !g_strv_contains(server_options, before)))
			is_new |= add_package(program, word);
	}
	return is_new;
}

/* With setproctitle, the whole command line is "gunicorn: worker [shop:app]". */
static bool learn_from_title(struct installed_program *program, const char *title)
{
	const char *bracket = strchr(title, '[');
	program->is_hosted = true;
	return bracket && add_package(program, bracket + 1);
}

bool installed_program_learn(struct installed_program *program, char **command, const char *script,
			     const char *text)
{
	if (command[0] && g_str_has_prefix(command[0], "gunicorn: "))
		return learn_from_title(program, command[0]);
	struct entry_point entry = entry_point_of(command);
	g_autofree char *package = text ? console_script_package(text) : NULL;
	bool is_new = package && installed_program_add(program->launchers, script);
	if (!package && entry.module)
		package = top_of(entry.module);
	if (!package && script && path_in_site_packages(script))
		package = package_of(script);
	if (!package)
		return false;
	if (!g_strv_contains(hosts, package))
		return add_package(program, package) || is_new;
	program->is_hosted = true;
	return learn_application(program, entry.arguments) || is_new;
}
