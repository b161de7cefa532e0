#include "recording/recorded_code.h"

#include "recording/imports.h"
#include "recording/interning.h"

#define FURTHER_CODE "<further code>"

struct recorded_code {
	const struct scope *scope, *chosen;
	struct recorded_files *files;
	GHashTable *functions, *locations;
	GHashTable *native_locations; /* struct native_function -> struct location */
	unsigned sourceless_functions;
	uint64_t unnamed_functions;
};

bool function_is(const struct function *function, const char *file, const char *name)
{
	const char *dot = name ? strrchr(function->name, '.') : NULL;
	return (!name || strcmp(dot ? dot + 1 : function->name, name) == 0) &&
	       (!file || strstr(function->file->path, file));
}

static guint function_hash(const void *key)
{
	const struct function *function = key;
	return hash_pair(function->file, function->first_line) ^ g_str_hash(function->name);
}

static gboolean function_equal(const void *left, const void *right)
{
	const struct function *a = left;
	const struct function *b = right;
	return a->file == b->file && a->first_line == b->first_line &&
	       strcmp(a->name, b->name) == 0;
}

static guint location_hash(const void *key)
{
	const struct location *location = key;
	return hash_pair(location->function, location->line);
}

static gboolean location_equal(const void *left, const void *right)
{
	const struct location *a = left;
	const struct location *b = right;
	return a->function == b->function && a->line == b->line;
}

static void function_destroy(void *data)
{
	struct function *function = data;
	account_clear(&function->account);
	g_free(function->module);
	g_free(function->name);
	g_free(function);
}

struct recorded_code *recorded_code_create(const struct scope *scope, const struct scope *chosen)
{
	struct recorded_code *code = g_new0(struct recorded_code, 1);
	code->scope = scope;
	code->chosen = chosen;
	code->files = recorded_files_create();
	code->functions =
		g_hash_table_new_full(function_hash, function_equal, function_destroy, NULL);
	code->locations = g_hash_table_new_full(location_hash, location_equal, g_free, NULL);
	code->native_locations = g_hash_table_new(NULL, NULL);
	return code;
}

void recorded_code_forgo_sources(struct recorded_code *code)
{
	recorded_files_forgo_text(code->files);
}

void recorded_code_destroy(struct recorded_code *code)
{
	recorded_files_destroy(code->files);
	g_hash_table_unref(code->functions);
	g_hash_table_unref(code->locations);
	g_hash_table_unref(code->native_locations);
	g_free(code);
}

const struct scope *recorded_code_scope(const struct recorded_code *code)
{
	return code->scope;
}

void recorded_code_describe(const struct recorded_code *code, struct profile *profile)
{
	profile_add_loss(profile, "functions_unnamed", code->unnamed_functions);
	recorded_files_describe(code->files, profile);
}

bool recorded_code_is_marked(const struct recorded_code *code)
{
	return code->chosen->chosen;
}

static void judge(const struct recorded_code *code, struct function *function)
{
	function->standing = scope_fit(code->scope, code->chosen->installed, function->file->path,
				       function->by_options);
	if (recorded_code_is_marked(code) && function->by_options != EXCLUDED)
		function->standing = scope_judge(code->chosen, function->file->path, function->name,
						 NULL) == IN_SCOPE
					     ? IN_SCOPE
					     : EXCLUDED;
	/* Now, because by the end it may have been edited or removed. */
	if (standing_is_in_scope(function->standing))
		recorded_file_load(function->file);
}

void recorded_code_judge_again(struct recorded_code *code)
{
	FOR_EACH_VALUE (struct function, function, code->functions)
		judge(code, function);
}

/* Returns the function that equals `key`, adding a copy if it is new. */
static struct function *function_like(struct recorded_code *code, struct function key)
{
	struct function *function = intern(code->functions, &key, sizeof(key));
	if (function->name == key.name) {
		function->name = g_strdup(key.name);
		function->module = g_strdup(key.module);
		judge(code, function);
	}
	return function;
}

static enum file_room room_in(const struct recorded_code *code)
{
	if (g_hash_table_size(code->functions) >= MAX_FUNCTIONS)
		return ROOM_FOR_NONE;
	return code->sourceless_functions < MAX_SOURCELESS_FUNCTIONS ? ROOM_FOR_ANY
								     : ROOM_FOR_READABLE;
}

static struct function key_for(struct recorded_file *file, const struct code_origin *origin)
{
	return (struct function){ .file = file,
				  .name = (char *)origin->name,
				  .first_line = CLAMP(origin->first_line, 1, MAX_SOURCE_LINES) };
}

struct function *recorded_code_recall(const struct recorded_code *code,
				      const struct code_origin *origin)
{
	struct function key = key_for(recorded_files_recall(code->files, origin), origin);
	return g_hash_table_lookup(code->functions, &key);
}

struct function *recorded_code_function(struct recorded_code *code,
					const struct code_origin *origin)
{
	enum file_room room = room_in(code);
	struct recorded_file *file = recorded_files_find(code->files, origin, room);
	struct function key = key_for(file, origin);
	struct function *function = g_hash_table_lookup(code->functions, &key);
	if (function)
		return function;
	if (!file || room == ROOM_FOR_NONE ||
	    (room == ROOM_FOR_READABLE && recorded_file_is_unreadable(file))) {
		code->unnamed_functions++;
		return function_like(code, (struct function){ .file = recorded_files_label(
								      code->files, FURTHER_CODE),
							      .name = FURTHER_CODE,
							      .by_options = EXCLUDED });
	}

	if (!recorded_file_claim(file, key.name, key.first_line))
		key.first_line = 1;
	key.by_options = scope_judge_linked(code->scope, file->path, file->real_path, origin->name,
					    origin->launchers);
	g_autofree char *module = strcmp(origin->name, "<module>") == 0
					  ? imports_module_name(origin->filesystem, file->path)
					  : NULL;
	key.module = module;
	function = function_like(code, key);
	code->sourceless_functions += recorded_file_is_unreadable(file);
	return function;
}

struct location *recorded_code_location(struct recorded_code *code, struct function *function,
					uint32_t line)
{
	/* One with no first line stands for many, or is not Python's. */
	struct location key = { .function = function, .line = function->first_line ? line : 0 };
	struct location *location = g_hash_table_lookup(code->locations, &key);
	if (location)
		return location;
	if (!recorded_file_claim(function->file, NULL, key.line))
		key.line = 0;
	return intern(code->locations, &key, sizeof(key));
}

struct location *recorded_code_native(struct recorded_code *code,
				      const struct native_function *native)
{
	struct location *location = g_hash_table_lookup(code->native_locations, native);
	if (location)
		return location;
	struct function key = { .file = recorded_files_label(code->files, native->library),
				.name = (char *)native->name,
				.by_options = EXCLUDED,
				.native = native };
	location = recorded_code_location(code, function_like(code, key), 0);
	g_hash_table_insert(code->native_locations, (void *)native, location);
	return location;
}

struct location *recorded_code_carry(struct recorded_code *code, const struct location *other)
{
	const struct function *function = other->function;
	struct function key = { .file = recorded_files_carry(code->files, function->file),
				.name = function->name,
				.first_line = function->first_line,
				.by_options = function->by_options,
				.native = function->native,
				.module = function->module };
	return recorded_code_location(code, function_like(code, key), other->line);
}
