#include "dump/look.h"

#include "cpython/frame_values.h"
#include "cpython/short_value.h"

#define MAX_SECONDS 20
#define MAX_TEXT_MB 256
/* What a frame or a variable costs, beside its text. */
#define ROW_BYTES 64

struct look *look_create(const struct dump_options *options, struct runtime_finder *finder,
			 const struct runtime *runtime, int memory_fd, struct dump_process *process)
{
	const struct cpython_version *version = runtime->interpreter->version;
	struct look *look = g_new(struct look, 1);
	*look = (struct look){
		.options = options,
		.finder = finder,
		.runtime = runtime,
		.reader = object_reader_for(memory_fd, version, &runtime->layout),
		.remote = remote_walk_create(&runtime->layout, 0, memory_fd,
					     code_table_create(version->minor)),
		.process = process,
		.deadline_ns = now_ns() + MAX_SECONDS * NS_PER_SEC,
	};
	return look;
}

void look_destroy(struct look *look)
{
	code_table_destroy(look->remote->codes);
	g_free(look->remote);
	g_free(look);
}

void look_charge(struct look *look, size_t bytes)
{
	look->text_bytes += bytes;
}

bool look_is_spent(struct look *look)
{
	bool is_spent = now_ns() > look->deadline_ns || look->text_bytes >> 20 >= MAX_TEXT_MB;
	if (is_spent)
		dump_note(look->process,
			  "The dump is incomplete: it stops at %d seconds or %d MB for a process.",
			  MAX_SECONDS, MAX_TEXT_MB);
	return is_spent;
}

static GArray *read_variables(struct look *look, uint64_t frame)
{
	g_autoptr(GArray) items = frame_variables(&look->reader, frame);
	GArray *variables = g_array_new(FALSE, FALSE, sizeof(struct dump_variable));
	for (guint i = 0; i < items->len; i++) {
		const struct object_item *item = &g_array_index(items, struct object_item, i);
		g_autofree char *name = object_string(&look->reader, item->key);
		g_autofree char *value = short_value(&look->reader, item->value);
		struct dump_variable variable = { dump_keep(look->process, name ? name : "?"),
						  dump_keep(look->process, value) };
		look_charge(look, ROW_BYTES + strlen(variable.name) + strlen(value));
		g_array_append_val(variables, variable);
	}
	return variables;
}

bool look_add_frame(struct look *look, struct dump_stack *stack, uint64_t word, uint64_t address)
{
	const struct code *code = code_table_find(look->remote->codes, FRAME_CODE_ID(word));
	if (!code || look_is_spent(look))
		return false;
	if (code_is_shim(code))
		return true;
	struct dump_frame frame = {
		.function = dump_keep(look->process, code->name),
		.file = dump_keep(look->process, code->filename),
		.line = line_table_find(code->lines, FRAME_INDEX(word)),
		.variables = look->options->locals ? read_variables(look, address) : NULL,
		.address = address,
		.word = word,
	};
	look_charge(look, ROW_BYTES + strlen(frame.function) + strlen(frame.file));
	g_array_append_val(stack->frames, frame);
	return true;
}
