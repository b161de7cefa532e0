/* The files, functions and lines that a recording has met. */
#include <errno.h>

#include "profile/imports.h"
#include "profile/recording.h"
#include "profile/source_text.h"

#define FURTHER_CODE "<further code>"

void recorded_file_destroy(void *data)
{
	struct recorded_file *file = data;
	filesystem_unref(file->filesystem);
	if (file->bytes)
		g_string_free(file->bytes, TRUE);
	if (file->text)
		g_ptr_array_unref(file->text);
	g_free(file->path);
	g_free(file->display_path);
	g_free(file->warning);
	g_free(file);
}

static const char *why_unreadable(int code)
{
	if (code == EFBIG)
		return "it is larger than 64 MB";
	return code == EINVAL ? "it is not a regular file" : g_strerror(code);
}

void recorded_file_load(struct recorded_file *file)
{
	if (!file->filesystem)
		return;
	bool modified = false;
	if (file->path[0] == '<')
		file->warning = g_strdup("source not available: this code came from no file");
	else if (!(file->bytes = filesystem_read(file->filesystem, file->path, &modified)))
		file->warning = g_strdup_printf("source not available: %s", why_unreadable(errno));
	else if (modified)
		file->warning = g_strdup("this file was modified after the program started, so the "
					 "text may not be the code that ran");
	g_clear_pointer(&file->filesystem, filesystem_unref);
}

const GPtrArray *recorded_file_text(struct recorded_file *file)
{
	if (!file->text) {
		recorded_file_load(file);
		file->text = g_ptr_array_new_with_free_func(g_free);
		if (file->bytes)
			source_text_split(file->bytes, file->text);
	}
	return file->text;
}

/* With no `filesystem`, the file is never read. */
static struct recorded_file *file_for(struct recording *recording, const char *path,
				      struct filesystem *filesystem)
{
	struct recorded_file *file = g_hash_table_lookup(recording->files, path);
	if (file)
		return file;
	file = g_new0(struct recorded_file, 1);
	/* Escapes keep two names apart where replacement characters would not. */
	file->display_path =
		g_utf8_validate(path, -1, NULL) ? g_strdup(path) : g_strescape(path, NULL);
	file->path = g_strdup(path);
	file->filesystem = filesystem ? filesystem_ref(filesystem) : NULL;
	g_hash_table_insert(recording->files, file->path, file);
	return file;
}

bool recording_has_chosen(const struct recording *recording)
{
	return recording->chosen && recording->chosen->chosen;
}

void recording_judge(const struct recording *recording, struct function *function)
{
	function->standing = function->by_options;
	if (recording_has_chosen(recording) && function->by_options != EXCLUDED)
		function->standing = scope_judge(recording->chosen, function->file->path,
						 function->name, NULL) == IN_SCOPE
					     ? IN_SCOPE
					     : EXCLUDED;
	/* Now, because by the end it may have been edited or removed. */
	if (function->standing == IN_SCOPE)
		recorded_file_load(function->file);
}

/* Returns the function that equals `key`, adding a copy if it is new. */
static struct function *function_like(struct recording *recording, struct function key)
{
	struct function *function = intern(recording->functions, &key, sizeof(key));
	if (function->name == key.name) {
		function->name = g_strdup(key.name);
		function->module = g_strdup(key.module);
		recording_judge(recording, function);
	}
	return function;
}

static bool has_room_for(const struct recording *recording, const struct code_origin *origin,
			 const char *path)
{
	return g_hash_table_size(recording->functions) < MAX_FUNCTIONS &&
	       (recording->sourceless_functions < MAX_SOURCELESS_FUNCTIONS ||
		filesystem_has(origin->filesystem, path));
}

struct function *recording_function(struct recording *recording, const struct code_origin *origin)
{
	g_autofree char *path = filesystem_resolve(origin->filesystem, origin->filename);
	struct function key = { .file = g_hash_table_lookup(recording->files, path),
				.name = (char *)origin->name,
				.first_line = CLAMP(origin->first_line, 1, MAX_SOURCE_LINES) };
	struct function *function = g_hash_table_lookup(recording->functions, &key);
	if (function)
		return function;
	if (!has_room_for(recording, origin, path)) {
		recording->unnamed_functions++;
		return function_like(
			recording,
			(struct function){ .file = file_for(recording, FURTHER_CODE, NULL),
					   .name = FURTHER_CODE,
					   .by_options = EXCLUDED });
	}

	key.file = file_for(recording, path, origin->filesystem);
	key.by_options = scope_judge(recording->scope, path, origin->name, origin->launchers);
	g_autofree char *module = strcmp(origin->name, "<module>") == 0
					  ? imports_module_name(origin->filesystem, path)
					  : NULL;
	key.module = module;
	function = function_like(recording, key);
	recording->sourceless_functions +=
		path[0] == '<' || (key.file->warning && !key.file->bytes);
	return function;
}

struct location *recording_location(struct recording *recording, struct function *function,
				    uint32_t line)
{
	/* One with no first line stands for many, or is not Python's. */
	struct location key = { .function = function, .line = function->first_line ? line : 0 };
	return intern(recording->locations, &key, sizeof(key));
}

struct location *recording_native_location(struct recording *recording,
					   const struct native_function *native)
{
	struct location *location = g_hash_table_lookup(recording->native_locations, native);
	if (location)
		return location;
	struct function key = { .file = file_for(recording, native->library, NULL),
				.name = (char *)native->name,
				.by_options = EXCLUDED,
				.native = native };
	location = recording_location(recording, function_like(recording, key), 0);
	g_hash_table_insert(recording->native_locations, (void *)native, location);
	return location;
}

struct location *recording_carry_location(struct recording *recording, const struct location *other)
{
	const struct function *function = other->function;
	const struct recorded_file *source = function->file;
	bool is_new = !g_hash_table_contains(recording->files, source->path);
	struct recorded_file *file = file_for(recording, source->path, source->filesystem);
	if (is_new) {
		file->warning = g_strdup(source->warning);
		file->bytes = source->bytes ? g_string_new_len(source->bytes->str,
							       (gssize)source->bytes->len)
					    : NULL;
	}
	struct function key = { .file = file,
				.name = function->name,
				.first_line = function->first_line,
				.by_options = function->by_options,
				.native = function->native,
				.module = function->module };
	return recording_location(recording, function_like(recording, key), other->line);
}
