#include "profile/packages.h"

#define FROZEN "<frozen "

const char *path_in_site_packages(const char *path)
{
	static const char *const homes[] = { "/site-packages/", "/dist-packages/" };
	const char *rest = NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(homes); i++)
		for (const char *at = rest ? rest - 1 : path; (at = strstr(at, homes[i])); at++)
			rest = at + strlen(homes[i]);
	return rest;
}

/* Matches lib/python3.12/, lib64/python3.14t/ and lib/python312.zip/. */
static const char *path_in_standard_library(const char *path)
{
	static const char *const homes[] = { "/lib/python3", "/lib64/python3" };
	for (size_t i = 0; i < G_N_ELEMENTS(homes); i++) {
		for (const char *at = path; (at = strstr(at, homes[i]));) {
			at += strlen(homes[i]);
			size_t version = strspn(at, ".0123456789t");
			if (version &&
			    (at[version] == '/' || g_str_has_prefix(at + version, "zip/")))
				return strchr(at, '/') + 1;
		}
	}
	return NULL;
}

const char *path_in_library(const char *path)
{
	const char *rest = path_in_site_packages(path);
	return rest ? rest : path_in_standard_library(path);
}

char *package_of(const char *path)
{
	const char *rest =
		g_str_has_prefix(path, FROZEN) ? path + strlen(FROZEN) : path_in_library(path);
	return rest ? g_strndup(rest, strcspn(rest, "/.>")) : NULL;
}
