#include "cpython/interpreter.h"

#include "cpython/layout.h"
#include "target/elf/libc.h"

#define SUPPORTED "scalene-bpf supports 64-bit release builds of CPython 3.8 to 3.15"
#define EVAL_LOOP "_PyEval_EvalFrameDefault"

struct release {
	int major, minor;
	uint32_t hex; /* 0 before 3.11, which has no Py_Version */
};

bool interpreter_is_in(const struct elf_file *file)
{
	return elf_file_export(file, "Py_GetVersion") || elf_file_export(file, "PyPy_GetVersion");
}

/* Older versions are told apart by the public functions that each one introduced. */
static struct release find_release(const struct elf_file *file)
{
	static const struct {
		const char *function;
		struct release release;
	} introduced[] = {
		{ "PyIter_Send", { 3, 10, 0 } },
		{ "PyCMethod_New", { 3, 9, 0 } },
		{ "PyConfig_Clear", { 3, 8, 0 } },
		{ "PyContext_New", { 3, 7, 0 } },
		{ "PyOS_FSPath", { 3, 6, 0 } },
		{ "PyModuleDef_Init", { 3, 5, 0 } },
		{ "PyMemoryView_GetContiguous", { 2, 7, 0 } },
	};
	const struct elf_symbol *symbol = elf_file_export(file, "Py_Version");
	uint32_t hex = 0;
	if (symbol && elf_file_read(file, symbol->span.start, &hex, sizeof(hex)) == sizeof(hex))
		return (struct release){ (int)(hex >> 24), (int)(hex >> 16 & 0xff), hex };
	for (size_t i = 0; i < G_N_ELEMENTS(introduced); i++)
		if (elf_file_export(file, introduced[i].function))
			return introduced[i].release;
	return (struct release){ 0 };
}

/* Before 3.11 the patch level is only in a string constant, such as "3.9.18". */
static char *release_name(struct elf_file *file, struct release release)
{
	if (release.hex)
		return g_strdup_printf("CPython %d.%d.%u", release.major, release.minor,
				       release.hex >> 8 & 0xff);
	if (!release.major)
		return g_strdup(elf_file_export(file, "PyPy_GetVersion") ? "PyPy"
									 : "an unknown Python");
	g_autofree char *prefix = g_strdup_printf("%d.%d.", release.major, release.minor);
	size_t size = 0;
	const char *at = elf_file_section(file, ".rodata", &size);
	const char *end = at ? at + size : NULL;
	while (at && (at = memmem(at, (size_t)(end - at), prefix, strlen(prefix)))) {
		at += strlen(prefix);
		size_t digits = 0;
		while (at + digits < end && digits < 2 && g_ascii_isdigit(at[digits]))
			digits++;
		if (digits && at + digits < end && !at[digits])
			return g_strconcat("CPython ", prefix, at, NULL);
	}
	return g_strdup_printf("CPython %d.%d", release.major, release.minor);
}

/* Returns why the build cannot be profiled, or NULL after filling in its layout. */
static const char *learn_layout(struct interpreter *interpreter, struct release release)
{
	const struct elf_file *file = interpreter->file;
	const struct elf_symbol *runtime = elf_file_export(file, "_PyRuntime");
	uint64_t debug_offsets[DEBUG_OFFSETS_WORDS] = { 0 };
	if (runtime)
		elf_file_read(file, runtime->span.start, debug_offsets, sizeof(debug_offsets));
	struct cpython_build build = { release.major == 3 ? release.minor : 0, release.hex,
				       elf_file_export(file, "_Py_ForgetReference") != NULL,
				       debug_offsets };
	const char *objection = layout_learn(&build, &interpreter->version, &interpreter->layout);
	if (interpreter->version && !elf_file_is_native(file))
		return " (built for another architecture)";
	if (!objection && (!runtime || !elf_file_export(file, "PyCode_Type") ||
			   !elf_file_export(file, EVAL_LOOP)))
		return UNEXPECTED_STRUCTURES;
	return objection;
}

struct interpreter *interpreter_create(struct elf_file *file, GError **error)
{
	struct release release = find_release(file);
	g_autofree char *name = release_name(file, release);
	struct interpreter *interpreter = g_new0(struct interpreter, 1);
	interpreter->file = file;
	const char *objection = learn_layout(interpreter, release);
	if (objection) {
		fail(error, "%s%s is not supported: " SUPPORTED, name, objection);
		interpreter_destroy(interpreter);
		return NULL;
	}
	interpreter->name = g_strconcat(
		name, interpreter->version->free_threaded ? " free-threaded" : "", NULL);
	return interpreter;
}

void interpreter_destroy(struct interpreter *interpreter)
{
	if (!interpreter)
		return;
	if (interpreter->bytecode_spans)
		g_array_unref(interpreter->bytecode_spans);
	g_free(interpreter->name);
	g_free(interpreter);
}

bool interpreter_has_jit(const struct interpreter *interpreter)
{
	return elf_file_export(interpreter->file, "_Py_Executors_InvalidateAll") != NULL;
}

/*
 * Under a call opcode these would pass for a C callee, but they only make and end Python frames
 * and instances. Each prefix also matches the .cold and .lto_priv parts that compilers split off.
 */
static const char *const bytecode_functions[] = {
	"_PyEval_Eval",
	"_PyEval_Vector",
	"_PyEval_MakeFrameVector",
	"_PyEvalFrame",
	"_PyEval_Frame",
	"_TAIL_CALL_",
	"_PyFunction_Vectorcall",
	"function_code_fastcall",
	"call_function",
	"_PyFrame_",
	"frame_dealloc",
	"initialize_locals",
	"slot_tp_init",
	"object_new",
	"py_trampoline_evaluator",
	"PyUnstable_Code_GetExtra",
	"_Py_VectorCall",
	"_PyThreadState_PushFrame",
	"_PyThreadState_PopFrame",
};

static void add_if_bytecode_function(const struct elf_symbol *symbol, void *spans)
{
	for (size_t i = 0; i < G_N_ELEMENTS(bytecode_functions); i++)
		if (g_str_has_prefix(symbol->name, bytecode_functions[i]))
			g_array_append_val((GArray *)spans, symbol->span);
}

static int compare_spans(const void *left, const void *right)
{
	uint64_t first = ((const struct span *)left)->start;
	uint64_t second = ((const struct span *)right)->start;
	return COMPARE(first, second);
}

static GArray *find_bytecode_spans(struct elf_file *file)
{
	GArray *spans = g_array_new(FALSE, FALSE, sizeof(struct span));
	elf_file_each_function(file, add_if_bytecode_function, spans);

	/* The loop's cold part has no symbol in a stripped build, but the loop jumps into it. */
	struct module whole = { .file = file, .code = { 0, UINT64_MAX } };
	struct module_access access = { &whole, -1 };
	struct code_reader reader = module_reader(&access);
	g_autoptr(GArray) targets = jumps_out_of(&reader, elf_file_export(file, EVAL_LOOP)->span);
	struct span cold = { 0 };
	for (guint i = 0; i < targets->len; i++) {
		uint64_t target = g_array_index(targets, uint64_t, i);
		if (span_has(cold, target))
			continue;
		cold = elf_file_function_at(file, target);
		if (cold.end)
			g_array_append_val(spans, cold);
	}
	g_array_sort(spans, compare_spans);
	return spans;
}

GArray *interpreter_bytecode_spans(struct interpreter *interpreter)
{
	if (!interpreter->bytecode_spans)
		interpreter->bytecode_spans = find_bytecode_spans(interpreter->file);
	return interpreter->bytecode_spans;
}

bool interpreter_runs_bytecode_at(struct interpreter *interpreter, uint64_t address)
{
	return spans_find(interpreter_bytecode_spans(interpreter), address);
}
