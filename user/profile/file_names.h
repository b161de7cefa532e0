/*
 * Short names for a profile's files, which say what package each is in: "fastapi/encoders.py".
 * The program's own are named from the outermost directory that has one of them.
 */
#ifndef SCALENE_PROFILE_FILE_NAMES_H
#define SCALENE_PROFILE_FILE_NAMES_H

#include "profile/profile.h"

struct file_names;

/* It points into the profile, which must outlive it. */
struct file_names *file_names_create(const struct profile *profile);
void file_names_clear(struct file_names **names);
#define SCOPED_FILE_NAMES __attribute__((cleanup(file_names_clear))) struct file_names

/*
 * Returns an ending of `path`, which may be any frame's. It is long enough to tell the file from
 * each of profile->files.
 */
const char *file_name(const struct file_names *names, const char *path);

#endif
