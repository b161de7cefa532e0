/*
 * The source files that a recording's code comes from. One path may be several of them: in two
 * containers, or before and after a deploy.
 */
#ifndef SCALENE_RECORDING_RECORDED_FILES_H
#define SCALENE_RECORDING_RECORDED_FILES_H

#include "profile/profile.h"
#include "target/filesystem.h"

/* Of all the files together. Past these, new files have no text. */
#define MAX_SOURCE_BYTES_IN_ALL (128U << 20)
#define MAX_SOURCE_LINES_IN_ALL 2000000
/* Reports give a file blank lines up to its last figure. Past these, code has no line. */
#define MAX_BLANK_LINES 50000
#define MAX_BLANK_LINES_IN_ALL 500000
/* Further texts under one path count as the first, with a warning. */
#define MAX_FILE_VERSIONS 16

struct recorded_file {
	char *path;         /* absolute, unless it is relative and was found nowhere */
	char *real_path;    /* with its links followed */
	char *display_path; /* valid UTF-8, and no other file's */
	char *warning;      /* complete once recorded_file_text() has been called */
};

struct recorded_files;
struct recorded_files *recorded_files_create(void);
void recorded_files_destroy(struct recorded_files *files);

/* From now on no text is read. */
void recorded_files_forgo_text(struct recorded_files *files);

/* Where a code object comes from. */
struct code_origin {
	const char *filename, *name;
	uint32_t first_line;
	struct filesystem *filesystem;
	const char *launchers; /* see scope_judge() */
};

/* Which new files there is room for. */
enum file_room {
	ROOM_FOR_NONE,
	ROOM_FOR_READABLE,
	ROOM_FOR_ANY,
};

/* These return a file that `files` owns. This one gives NULL if there is no room for it. */
struct recorded_file *recorded_files_find(struct recorded_files *files,
					  const struct code_origin *origin, enum file_room room);
/* What that would give, if it is known without a look at any file or directory; or else NULL. */
struct recorded_file *recorded_files_recall(const struct recorded_files *files,
					    const struct code_origin *origin);
/* One that is never read, such as a native library. */
struct recorded_file *recorded_files_label(struct recorded_files *files, const char *path);
/* The one that stands for a file of another recording. */
struct recorded_file *recorded_files_carry(struct recorded_files *files,
					   const struct recorded_file *other);

/* Adds notes on a mount that does not answer, and on code that was left with no line. */
void recorded_files_describe(const struct recorded_files *files, struct profile *profile);

/*
 * Notes that a function of this name began on that line or, with no name, that the line ran. The
 * text is checked against it. Returns false if the file has no room for the line.
 */
bool recorded_file_claim(struct recorded_file *file, const char *name, uint32_t line);
/* Reads its text, unless that is settled or would take long. */
void recorded_file_load(struct recorded_file *file);
bool recorded_file_is_unreadable(const struct recorded_file *file);
/* Its lines, each with a newline; none if it cannot be read. The file owns them. */
const GPtrArray *recorded_file_text(struct recorded_file *file);

#endif
