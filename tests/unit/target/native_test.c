/* Names and stacks of our own process, in a library that is built and stripped for the purpose. */
#include <criterion/criterion.h>
#include <dlfcn.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "target/elf/native.h"

#define COPY_BYTES (32 << 10)
#define CALLERS "shapes::draw<int> crate::parse enter "

static struct elf_cache *files;
static struct native_catalog *catalog;
static struct native_process *process;
static char *directory;
static void (*enter)(void (*report)(void), int depth);

static struct native_registers registers;
static char copy[COPY_BYTES];

static void shell_in(const char *place, const char *command)
{
	char *arguments[] = { "/bin/sh", "-c", (char *)command, NULL };
	int status = -1;
	g_spawn_sync(place, arguments, NULL, 0, NULL, NULL, NULL, NULL, &status, NULL);
	cr_assert_eq(status, 0, "%s", command);
}

static void setup(void)
{
	directory = g_dir_make_tmp("native-XXXXXX", NULL);
	files = elf_cache_create();
	catalog = native_catalog_create(files);
	struct filesystem *filesystem = filesystem_of(getpid());
	process = native_process_create(catalog, getpid(), filesystem, (struct eval_loop){ 0 });
	filesystem_unref(filesystem);
}

static void teardown(void)
{
	native_process_destroy(process);
	native_catalog_destroy(catalog);
	elf_cache_destroy(files);
	shell_in(directory, "rm -r \"$PWD\"");
	g_free(directory);
}

TestSuite(native, .init = setup, .fini = teardown);

/* Loads it after the mappings were first read, as an import does. */
static void *load(const char *flags, const char *afterwards)
{
	g_autofree char *command = g_strdup_printf(
		"g++ -O2 -fomit-frame-pointer -fno-toplevel-reorder -shared -fPIC %s -o libt.so "
		"'" TESTS_DIRECTORY "/unit/native_library.cc' && "
		"objcopy --only-keep-debug libt.so libt.debug && strip libt.so && %s",
		flags, afterwards);
	shell_in(directory, command);
	g_autofree char *path = g_build_filename(directory, "libt.so", NULL);
	void *library = dlopen(path, RTLD_NOW);
	cr_assert(library, "%s", dlerror());
	enter = dlsym(library, "enter");
	/* A miss has the mappings read again, but only so often. It opens no file. */
	for (int tries = 0; tries < 500 && !native_process_has_library(process, path); tries++) {
		g_usleep(10000);
		native_function_at(process, 4096);
	}
	return library;
}

__attribute__((no_sanitize("address"))) static void take_sample(const ucontext_t *context)
{
	const mcontext_t *machine = &context->uc_mcontext;
#ifdef __x86_64__
	registers = (struct native_registers){ machine->gregs[REG_RIP], machine->gregs[REG_RSP],
					       machine->gregs[REG_RBP], 0 };
#else
	registers = (struct native_registers){ machine->pc, machine->sp, machine->regs[29],
					       machine->regs[30] };
#endif
	SCOPED_FD int memory_fd = proc_open(getpid(), "mem", 0);
	cr_assert_gt(pread(memory_fd, copy, sizeof(copy), (off_t)registers.sp), 0);
}

static void report(void)
{
	ucontext_t context;
	getcontext(&context);
	take_sample(&context);
}

static char *unwind(size_t size, bool *complete)
{
	struct native_stack stack;
	native_unwind(process, registers, copy, size, &stack);
	GString *names = g_string_new(NULL);
	for (unsigned i = 0; i < stack.depth; i++)
		g_string_append_printf(names, "%s ", stack.frames[i]->name);
	*complete = stack.complete;
	return g_string_free(names, FALSE);
}

static void expect_stack(const char *pattern, size_t size, bool complete)
{
	bool reached_end = false;
	g_autofree char *names = unwind(size, &reached_end);
	cr_expect(g_regex_match_simple(pattern, names, 0, 0), "%s is not %s", names, pattern);
	cr_expect_eq(reached_end, complete, "%s", names);
}

Test(native, unwinds_a_stripped_library_without_frame_pointers)
{
	void *library = load("", "true");
	enter(report, 0);
	expect_stack("^report libt.so\\+0x[0-9a-f]+ " CALLERS ".* _start $", COPY_BYTES, true);
	expect_stack("^report $", 8, false);

	/* The offset is where the symbols that were stripped put the function's start. */
	struct native_stack stack;
	native_unwind(process, registers, copy, COPY_BYTES, &stack);
	g_autofree char *check = g_strdup_printf("nm libt.debug | grep -q '^0*%lx t .*hidden'",
						 stack.frames[1]->offset);
	shell_in(directory, check);
	cr_expect(g_str_has_suffix(stack.frames[1]->library, "/libt.so"));
	cr_expect_eq(native_function_at(process, (uintptr_t)enter + 1), stack.frames[4]);
	cr_expect_str_eq(native_function_at(process, (uintptr_t)dlsym(library, "neighbour"))->name,
			 "neighbour");
}

Test(native, cuts_a_deep_stack_and_says_so)
{
	load("", "true");
	enter(report, 100);
	expect_stack("^report \\S+ (shapes::draw<int> ){62}$", COPY_BYTES, false);
}

#ifdef __x86_64__
static void report_from_handler(int number)
{
	report();
}

static void interrupt(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = report_from_handler }, NULL);
	raise(SIGUSR1);
}

Test(native, unwinds_through_a_signal_frame)
{
	load("", "true");
	enter(interrupt, 0);
	expect_stack("^report.* raise .*" CALLERS, COPY_BYTES, true);
}

static unsigned steps, steps_in_library, complete_steps;

static void on_step(int number, siginfo_t *information, void *context)
{
	take_sample(context);
	bool complete = false;
	g_autofree char *names = unwind(COPY_BYTES, &complete);
	steps++;
	steps_in_library += strstr(names, "enter ") != NULL;
	complete_steps += complete && g_str_has_suffix(names, " _start ");
}

static void nothing(void)
{
}

/* With the trap flag set, every instruction is sampled: prologues, epilogues and PLT stubs. */
Test(native, unwinds_from_every_instruction)
{
	load("", "true");
	sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = on_step, .sa_flags = SA_SIGINFO },
		  NULL);
	__builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | 0x100);
	enter(nothing, 1);
	__builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() & ~0x100ULL);
	cr_expect_gt(steps_in_library, 50);
	/* The compiler may not describe its own pushing of the flags. */
	cr_expect_geq(complete_steps + 4, steps);
	cr_expect_geq(complete_steps, steps_in_library);
}

Test(native, unwinds_code_that_has_no_unwind_tables)
{
	load("-fno-exceptions -fno-asynchronous-unwind-tables", "true");
	enter(report, 1);
	expect_stack("^report libt.so\\S+ shapes::draw<int> " CALLERS ".* _start $", COPY_BYTES,
		     true);
}
#endif

#define LINK_DEBUG_FILE "objcopy --add-gnu-debuglink=libt.debug libt.so"

Test(native, takes_names_from_a_debug_file_with_the_same_build_id)
{
	load("-Wl,--build-id", LINK_DEBUG_FILE " && mkdir .debug && mv libt.debug .debug");
	enter(report, 0);
	expect_stack("^report hidden " CALLERS, COPY_BYTES, true);
}

Test(native, takes_names_from_a_debug_file_with_the_right_checksum)
{
	load("-Wl,--build-id=none", LINK_DEBUG_FILE);
	enter(report, 0);
	expect_stack("^report hidden " CALLERS, COPY_BYTES, true);
}

Test(native, ignores_the_debug_file_of_another_build)
{
	load("-Wl,--build-id=none", LINK_DEBUG_FILE " && echo >>libt.debug");
	enter(report, 0);
	expect_stack("^report libt.so\\+0x", COPY_BYTES, true);
}

/* Each level is a function type that takes and returns the level before. */
static void expect_bounded_name(const char *start)
{
	g_autoptr(GString) rename = g_string_new("-D'RUST_NAME=\"");
	g_autofree char *levels = g_strnfill(35, 'F');
	g_string_append_printf(rename, "%s%s1a", start, levels);
	for (int level = 0; level < 35; level++)
		g_string_append_printf(rename, "S%c_E",
				       level < 10 ? '0' + level : 'A' + level - 10);
	load(g_string_append(rename, "E\"'")->str, "true");
	enter(report, 0);
	expect_stack("shapes::draw<int> (f<.{510}…|_Z1f\\S+) enter ", COPY_BYTES, true);
}

Test(native, cuts_a_name_that_stands_for_gigabytes, .timeout = 30)
{
	expect_bounded_name("_Z1fI");
}

Test(native, leaves_mangled_a_name_that_would_take_hours, .timeout = 30)
{
	expect_bounded_name("_Z1fIDp");
}

Test(native, names_code_that_is_in_no_file)
{
	void *code = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	void *vdso = dlopen("linux-vdso.so.1", RTLD_NOW | RTLD_NOLOAD);
	void *clock = dlsym(vdso, "__vdso_clock_getres");
	load("", "true");
	cr_expect_str_eq(native_function_at(process, (uintptr_t)code)->name, "[anonymous code]");
	cr_expect_str_eq(native_function_at(process, 4096)->name, "[unknown code]");
	const struct native_function *function = native_function_at(
		process, (uintptr_t)(clock ? clock : dlsym(vdso, "__kernel_clock_getres")));
	cr_expect_str_eq(function->library, "[vdso]");
	cr_expect(g_str_has_suffix(function->name, "clock_getres"), "%s", function->name);
}

Test(native, answers_for_a_child_that_has_gone)
{
	load("", "true");
	pid_t pid = fork();
	if (!pid)
		_exit(0);
	waitpid(pid, NULL, 0);
	struct native_process *child = native_process_fork(process, pid);
	g_usleep(G_USEC_PER_SEC / 5);
	cr_expect_str_eq(native_function_at(child, 4096)->name, "[unknown code]");
	cr_expect_str_eq(native_function_at(child, (uintptr_t)enter)->name, "enter");
	native_process_destroy(child);
}

Test(native, stops_at_the_eval_loop)
{
	load("", "true");
	g_autoptr(GArray) mappings = proc_code_mappings(getpid());
	struct module module;
	cr_assert(elf_cache_open(files, getpid(), NULL, spans_find(mappings, (uintptr_t)enter),
				 &module));
	g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(struct span));
	g_array_append_vals(spans, &elf_file_export(module.file, "enter")->span, 1);
	struct filesystem *filesystem = filesystem_of(getpid());
	native_process_destroy(process);
	process = native_process_create(catalog, getpid(), filesystem,
					(struct eval_loop){ module.file, spans });
	filesystem_unref(filesystem);

	enter(report, 0);
	expect_stack("^report \\S+ shapes::draw<int> crate::parse $", COPY_BYTES, true);
	cr_expect(native_function_at(process, (uintptr_t)enter)->in_eval_loop);
}
