/* What a path says about where its code was installed. No file is looked at. */
#ifndef SCALENE_PROFILE_PACKAGES_H
#define SCALENE_PROFILE_PACKAGES_H

#include "util/util.h"

/* These return the part of `path` below that directory, such as "fastapi/encoders.py", or NULL. */
const char *path_in_site_packages(const char *path);
const char *path_in_library(const char *path); /* the standard library too */

/*
 * The top-level package or module: "fastapi", "json", or "importlib" for a frozen module of it.
 * NULL for a file that is not installed.
 */
char *package_of(const char *path);

#endif
