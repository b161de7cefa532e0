/* The files, functions and locations that a recording has met. */
#ifndef SCALENE_RECORDING_RECORDED_CODE_H
#define SCALENE_RECORDING_RECORDED_CODE_H

#include "recording/account.h"
#include "recording/recorded_files.h"
#include "recording/scope.h"
#include "target/elf/native.h"

/* Past these, new functions share one name and are charged to their callers. */
#define MAX_FUNCTIONS 200000
#define MAX_SOURCELESS_FUNCTIONS 5000

struct function {
	struct recorded_file *file;
	char *name;
	uint32_t first_line;
	enum standing standing;
	enum standing by_options; /* its standing unless the program chooses functions */
	const struct native_function *native; /* NULL for Python code */
	char *module;                         /* for the body of a module, its name */
	struct account account;
};

/* Whether its path has `file` in it, and its name without any class is `name`. Either may be NULL.
 */
bool function_is(const struct function *function, const char *file, const char *name);

/* One line as run by one function. */
struct location {
	struct function *function;
	uint32_t line;
};

struct recorded_code;

/* `chosen` is what the program itself has chosen. Both scopes must outlive the result. */
struct recorded_code *recorded_code_create(const struct scope *scope, const struct scope *chosen);
void recorded_code_destroy(struct recorded_code *code);
void recorded_code_forgo_sources(struct recorded_code *code);

/* The function, if it has been met and nothing need be read to tell; or else NULL. */
struct function *recorded_code_recall(const struct recorded_code *code,
				      const struct code_origin *origin);
/* Each of these returns the same object for the same arguments, and `code` owns it. */
struct function *recorded_code_function(struct recorded_code *code,
					const struct code_origin *origin);
struct location *recorded_code_location(struct recorded_code *code, struct function *function,
					uint32_t line);
struct location *recorded_code_native(struct recorded_code *code,
				      const struct native_function *native);
/* The location that stands for one of another recording. */
struct location *recorded_code_carry(struct recorded_code *code, const struct location *other);

/* After `chosen` has changed: sets each function's standing anew. */
void recorded_code_judge_again(struct recorded_code *code);
/* Whether the program has narrowed the scope with @profile. */
bool recorded_code_is_marked(const struct recorded_code *code);
const struct scope *recorded_code_scope(const struct recorded_code *code);
/* Says in the profile what came after the limits, and what could not be read. */
void recorded_code_describe(const struct recorded_code *code, struct profile *profile);

#endif
