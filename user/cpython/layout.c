#include "cpython/layout.h"

#include <string.h>
#include <sys/param.h>

#define FINAL_RELEASE 0xf

#ifdef __x86_64__
#define THREAD_ID_SLACK 0
#else
#define THREAD_ID_SLACK 4096 /* struct pthread lies just below the thread pointer */
#endif

static const struct cpython_version *find_version(int minor, bool free_threaded)
{
	for (const struct cpython_version *known = cpython_versions; known->minor; known++)
		if (known->minor == minor && known->free_threaded == free_threaded)
			return known;
	return NULL;
}

static bool apply_debug_offsets(struct py_layout *py, const struct debug_field *field,
				const uint64_t *debug_offsets)
{
	for (; field->position; field++) {
		uint64_t value = debug_offsets[field->position / 8] + (uint64_t)field->adjustment;
		if (value >> 8 * field->layout_size)
			return false;
		/* Both architectures are little-endian. */
		memcpy((char *)py + field->layout_offset, &value, field->layout_size);
	}
	return true;
}

static bool size_reads(struct py_layout *py)
{
	unsigned frame = MAX(MAX(py->frame_previous, py->frame_code), py->frame_position) + 8;
	frame = MAX(frame, MAX(py->frame_owner + 1U, py->frame_tlbc_index + 4U));
	unsigned code = MAX(MAX(py->code_name, py->code_filename), py->code_line_table) + 8;
	py->frame_bytes = (uint8_t)frame;
	py->code_bytes = (uint8_t)code;
	/* Only stalls need the version, so a build that has it further on is not refused. */
	if (py->tstate_context_version > UINT8_MAX)
		py->tstate_context_version = 0;
	py->tstate_bytes = MAX(py->tstate_thread_id, py->tstate_context_version) + 8;
	unsigned tstate = MAX(MAX(py->tstate_frame, py->tstate_status), py->tstate_interp);
	return frame <= UINT8_MAX && code <= UINT8_MAX && tstate < py->tstate_thread_id &&
	       py->tstate_thread_id <= UINT8_MAX;
}

static struct walk_layout objects_for_walker(const struct cpython_version *version)
{
	const struct object_layout *all = &version->objects;
	return (struct walk_layout){
		.minor = (__u16)version->minor,
		.type_name = all->type_name,
		.type_flags = all->type_flags,
		.type_size = all->type_size,
		.type_dict_offset = all->type_dict_offset,
		.type_shared_keys = all->type_shared_keys,
		.type_base = all->type_base,
		.type_dict = all->type_dict,
		.type_members = all->type_members,
		.type_qualified_name = all->type_qualified_name,
		.managed_dict_flag = (__u16)all->managed_dict_flag,
		.inline_values_flag = (__u16)all->inline_values_flag,
		.managed_dict = all->managed_dict,
		.values_valid = all->values_valid,
		.values_items = all->values_items,
		.tuple_items = all->tuple_items,
		.builtin_self = all->builtin_self,
		.function_code = all->function_code,
		.function_closure = all->function_closure,
		.code_variables = { all->code_variables[0], all->code_variables[1],
				    all->code_variables[2] },
	};
}

const char *layout_learn(const struct cpython_build *build, const struct cpython_version **version,
			 struct py_layout *layout)
{
	bool has_debug_offsets =
		memcmp(build->runtime, "xdebugpy", 8) == 0 && build->runtime[1] == build->hex;
	*version = find_version(build->minor, has_debug_offsets && build->runtime[2]);
	if (!*version)
		return "";
	if (build->hex && (build->hex >> 4 & 0xf) != FINAL_RELEASE)
		return " (a pre-release)";
	if (build->traces_references && !has_debug_offsets)
		return " (built with Py_TRACE_REFS)";

	*layout = (*version)->layout;
	layout->thread_id_slack = THREAD_ID_SLACK;
	layout->objects = objects_for_walker(*version);
	const struct debug_field *fields = (*version)->debug_fields;
	if ((fields->position && !has_debug_offsets) ||
	    !apply_debug_offsets(layout, fields, build->runtime) || !size_reads(layout))
		return UNEXPECTED_STRUCTURES;
	return NULL;
}
