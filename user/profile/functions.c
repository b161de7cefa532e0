#include "profile/functions.h"

#include "util/python_syntax.h"

/* Bounds the search of the source for a function's class, and for its end. */
#define MAX_SCANNED_LINES 5000

/* What is needed only while the table is built. */
struct builder {
	const struct profile *profile;
	struct function_table *table;
	GHashTable *files;       /* path -> struct source_file */
	GHashTable *line_owners; /* a line's struct row -> struct named_function */
};

double queued_sec(const struct figures *line)
{
	return MIN(line->of[IDLE_SEC],
		   MAX_QUEUED_RATIO * (figures_cpu_sec(line) + line->of[OVERHEAD_SEC]));
}

static const char *text_at(const struct source_file *file, uint32_t line)
{
	return line >= 1 && line <= file->text->len ? file->text->pdata[line - 1] : "";
}

static size_t indentation(const struct source_file *file, uint32_t line)
{
	return python_indentation(text_at(file, line));
}

char *source_code_at(const struct source_file *file, uint32_t line)
{
	const char *text = text_at(file, line);
	size_t length = python_scan_line(&(struct python_scanner){ 0 }, text);
	return g_strstrip(g_strndup(text, length));
}

/* Returns what follows "def" or "class", or NULL if the code is neither. */
static const char *defined_name(const char *code)
{
	const char *name = NULL;
	enum python_header header = python_header(code, &name);
	return header == HEADER_FUNCTION || header == HEADER_CLASS ? name : NULL;
}

/* Before 3.11 a code object has only its bare name. The indentation gives the rest. */
static char *qualified_name(const struct source_file *file, const char *given, uint32_t first)
{
	GString *name = g_string_new(given);
	size_t depth = strchr(given, '.') ? 0 : indentation(file, first);
	for (uint32_t line = first; depth && line && first - line < MAX_SCANNED_LINES; line--) {
		if (indentation(file, line) >= depth)
			continue;
		const char *text = text_at(file, line) + indentation(file, line);
		g_autofree char *code = source_code_at(file, line);
		const char *outer = defined_name(text);
		if (outer) {
			g_string_prepend(name, text[0] == 'c' ? "." : ".<locals>.");
			g_string_prepend_len(name, outer, (gssize)strcspn(outer, " ([:"));
		}
		if (outer || (g_ascii_isalpha(text[0]) && g_str_has_suffix(code, ":")))
			depth = indentation(file, line);
	}
	return g_string_free(name, FALSE);
}

GHashTable *function_body(const struct named_function *function)
{
	const struct source_file *file = function->file;
	GHashTable *body = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	uint32_t last = MIN(file->text->len, function->line + MAX_SCANNED_LINES);
	bool is_module = strcmp(function->name, MODULE_LEVEL) == 0;
	size_t definition = SIZE_MAX; /* the indentation of the outermost one that we are under */
	for (uint32_t line = function->line; line <= last; line++) {
		g_autofree char *code = source_code_at(file, line);
		if (!code[0] || code[0] == ')')
			continue;
		bool is_under = indentation(file, line) > definition;
		if (!is_under && !is_module && definition != SIZE_MAX)
			break;
		const char *name = is_under ? NULL : defined_name(code);
		if (!is_under)
			definition = name ? indentation(file, line) : SIZE_MAX;
		if (name && !is_module)
			g_hash_table_add(body, g_strdup(name + strcspn(name, "([:")));
		if (is_module ? definition == SIZE_MAX : is_under)
			g_hash_table_add(body, g_steal_pointer(&code));
	}
	return body;
}

static char *name_key(const char *path, const char *name)
{
	return g_strconcat(name, "\n", path, NULL);
}

struct named_function *function_table_find(const struct function_table *table, const char *path,
					   const char *name)
{
	g_autofree char *key = name_key(path, name);
	return g_hash_table_lookup(table->by_name, key);
}

static struct named_function *function_for(struct function_table *table,
					   const struct source_file *file, const char *name,
					   uint32_t line)
{
	struct named_function *function = function_table_find(table, file->path, name);
	if (function)
		return function;
	function = g_new(struct named_function, 1);
	*function = (struct named_function){ .file = file,
					     .name = g_strdup(name),
					     .line = line,
					     .lines = g_ptr_array_new(),
					     .callers = g_hash_table_new(NULL, NULL) };
	g_ptr_array_add(table->all, function);
	g_hash_table_insert(table->by_name, name_key(file->path, name), function);
	return function;
}

static void add_file(struct builder *builder, const struct source_file *file)
{
	g_hash_table_insert(builder->files, file->path, (void *)file);
	struct figures rest = source_file_totals(file);
	for (guint i = 0; i < file->functions->len; i++) {
		struct row *row = &g_array_index(file->functions, struct row, i);
		g_autofree char *name = qualified_name(file, row->name, row->line);
		struct named_function *function =
			function_for(builder->table, file, name, row->line);
		figures_add(&function->figures, &row->figures);
		figures_remove(&rest, &row->figures);
	}
	struct named_function *module = function_for(builder->table, file, MODULE_LEVEL, 1);
	figures_add(&module->figures, &rest);
}

uint32_t frame_definition_line(const struct source_file *file, const struct frame *frame)
{
	const char *dot = strrchr(frame->function, '.');
	const char *name = dot ? dot + 1 : frame->function;
	for (uint32_t line = frame->line; line && frame->line - line < MAX_SCANNED_LINES; line--) {
		const char *found = defined_name(text_at(file, line) + indentation(file, line));
		if (found && g_str_has_prefix(found, name) && strchr(" ([:", found[strlen(name)]))
			return line;
	}
	return 0;
}

/* NULL for lambdas and comprehensions, which belong to whatever runs them. */
static struct named_function *named_at(struct builder *builder, const struct frame *frame)
{
	const struct source_file *file = g_hash_table_lookup(builder->files, frame->file);
	if (!file || frame->native)
		return NULL;
	if (g_str_has_suffix(frame->function, ">"))
		return function_table_find(builder->table, file->path, frame->function);
	uint32_t defined = frame_definition_line(file, frame);
	g_autofree char *name = qualified_name(file, frame->function, defined);
	return function_for(builder->table, file, name, defined ? defined : MAX(frame->line, 1));
}

static void own_line(struct builder *builder, const struct frame *frame,
		     struct named_function *owner)
{
	struct row *row = source_file_line(owner->file, frame->line);
	/* The module runs each `def` line too. */
	if (row && strcmp(owner->name, MODULE_LEVEL) != 0)
		g_hash_table_insert(builder->line_owners, row, owner);
}

static void add_stack(struct builder *builder, const struct stack *stack, GHashTable *seen)
{
	struct named_function *caller = NULL;
	g_hash_table_remove_all(seen);
	for (guint i = 0; i < stack->frames->len; i++) {
		uint32_t index = g_array_index(stack->frames, uint32_t, i);
		const struct frame *frame = profile_frame(builder->profile, index);
		struct named_function *function = builder->table->of_frame[index];
		if (!function) {
			if (caller && strcmp(caller->file->path, frame->file) == 0)
				own_line(builder, frame, caller);
			continue;
		}
		if (g_hash_table_add(seen, function))
			function->inclusive_sec += figures_cpu_sec(&stack->figures);
		if (caller && caller != function)
			g_hash_table_add(function->callers, caller);
		caller = function;
	}
}

static struct named_function *owner_of(const struct builder *builder,
				       const struct source_file *file, const struct row *row)
{
	struct named_function *owner = g_hash_table_lookup(builder->line_owners, row);
	return owner ? owner : function_table_find(builder->table, file->path, MODULE_LEVEL);
}

static void add_lines(struct builder *builder, const struct source_file *file)
{
	struct named_function *module = owner_of(builder, file, NULL);
	double sum_mb = 0;
	double largest_mb = 0;
	for (guint i = 0; i < file->lines->len; i++) {
		struct row *row = &g_array_index(file->lines, struct row, i);
		struct named_function *owner = owner_of(builder, file, row);
		g_ptr_array_add(owner->lines, row);
		owner->queued_sec += queued_sec(&row->figures);
		if (owner == module) {
			sum_mb += row->figures.of[PEAK_MB];
			largest_mb = MAX(largest_mb, row->figures.of[PEAK_MB]);
		}
	}
	/* No peak was recorded for the module as a whole. It lies between these. */
	double *of = module->figures.of;
	of[PEAK_MB] = MIN(MIN(sum_mb, of[MALLOC_MB]), builder->profile->totals.of[PEAK_MB]);
	module->peak_excess_mb = MAX(of[PEAK_MB] - largest_mb, 0);
}

static void function_destroy(void *data)
{
	struct named_function *function = data;
	g_free(function->name);
	g_ptr_array_unref(function->lines);
	g_hash_table_unref(function->callers);
	g_free(function);
}

struct function_table *function_table_create(const struct profile *profile)
{
	struct function_table *table = g_new(struct function_table, 1);
	table->all = g_ptr_array_new_with_free_func(function_destroy);
	table->of_frame = g_new0(struct named_function *, profile->frames->len + 1);
	table->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) files = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) line_owners = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	struct builder builder = { profile, table, files, line_owners };

	for (guint i = 0; i < profile->files->len; i++)
		add_file(&builder, profile->files->pdata[i]);
	for (guint i = 0; i < profile->frames->len; i++) {
		const struct frame *frame = profile_frame(profile, i);
		table->of_frame[i] = named_at(&builder, frame);
		if (table->of_frame[i])
			own_line(&builder, frame, table->of_frame[i]);
	}
	for (guint i = 0; i < profile->stacks->len; i++)
		add_stack(&builder, &g_array_index(profile->stacks, struct stack, i), seen);
	for (guint i = 0; i < profile->files->len; i++)
		add_lines(&builder, profile->files->pdata[i]);
	for (guint i = 0; i < profile->leaks->len; i++) {
		const struct leak *leak = &g_array_index(profile->leaks, struct leak, i);
		const struct source_file *file = g_hash_table_lookup(files, leak->file);
		if (file)
			owner_of(&builder, file, source_file_line(file, leak->line))->leaks++;
	}
	return table;
}

void function_table_destroy(struct function_table *table)
{
	if (!table)
		return;
	g_ptr_array_unref(table->all);
	g_hash_table_unref(table->by_name);
	g_free(table->of_frame);
	g_free(table);
}
