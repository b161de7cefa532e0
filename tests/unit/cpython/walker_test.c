/* The walker that BPF runs, compiled for user space: on real interpreters and on hostile memory. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <unistd.h>

#include "cpython/remote_walk.h"
#include "cpython/runtime.h"
#include "support.h"

static char *describe_frame(const struct remote_walk *remote, unsigned index)
{
	uint64_t frame = remote->walk.frames[index];
	const struct code *code = code_table_find(remote->codes, FRAME_CODE_ID(frame));
	return code ? g_strdup_printf("%s:%u", code->name,
				      line_table_find(code->lines, FRAME_INDEX(frame)))
		    : g_strdup("?");
}

#ifdef __x86_64__
#define THREAD_POINTER_OFFSET 0
#else
#define THREAD_POINTER_OFFSET 1024
#endif

Test(walker, reads_the_stack_that_each_interpreter_reports)
{
	g_auto(GStrv) pythons = test_interpreters();
	struct runtime_finder *finder = runtime_finder_create();
	for (char **python = pythons; *python; python++) {
		struct script script = script_start(*python, "blocked_threads.py");
		g_auto(GStrv) expected = script_read(&script);
		struct runtime runtime;
		cr_assert_eq(runtime_find(finder, script.pid, false, &runtime, NULL),
			     RUNTIME_FOUND);

		SCOPED_FD int memory_fd = proc_open(script.pid, "mem", O_RDONLY);
		struct code_table *codes = code_table_create(runtime.interpreter->version->minor);
		g_autofree struct remote_walk *remote =
			remote_walk_create(&runtime.layout, 1, memory_fd, codes);
		const struct event *event = remote_walk_thread(
			remote, g_ascii_strtoull(expected[0], NULL, 10) + THREAD_POINTER_OFFSET);
		cr_expect_eq(event->flags, 0, "%s", *python);
		cr_assert_eq(event->depth, g_strv_length(expected) - 1, "%s", *python);
		cr_expect(runtime.interpreter->version->calls_c[event->opcode], "%s", *python);
		for (unsigned i = 0; i < event->depth; i++) {
			g_autofree char *found = describe_frame(remote, i);
			cr_assert_str_eq(found, expected[i + 1], "%s: %s is not %s", *python, found,
					 expected[i + 1]);
		}
		cr_expect_eq(remote_walk_thread(remote, 1 << 20)->depth, 0,
			     "no thread has that id");
		code_table_destroy(codes);
		script_finish(&script);
	}
	runtime_finder_destroy(finder);
}

/* A made-up CPython 3.9 in our own memory, with one thread and one frame. */
static struct {
	uint64_t runtime[32], interp[32], tstate[64], frame[64], code[32], name[16], table[40];
} fake;
static struct remote_walk *remote;

#define THREAD_ID 0x7000
#define CODE_TYPE 0xc0de

static void put(uint64_t *object, unsigned offset, uint64_t value)
{
	memcpy((char *)object + offset, &value, sizeof(value));
}

static void build_fake(void)
{
	struct py_layout py = cpython_versions[1].layout;
	py.runtime = (uintptr_t)fake.runtime;
	py.code_type = CODE_TYPE;
	py.frame_bytes = py.code_bytes = 128;
	memset(&fake, 0, sizeof(fake));
	put(fake.runtime, py.runtime_interpreters, (uintptr_t)fake.interp);
	put(fake.interp, py.interp_threads, (uintptr_t)fake.tstate);
	put(fake.tstate, py.tstate_thread_id, THREAD_ID);
	put(fake.tstate, py.tstate_frame, (uintptr_t)fake.frame);
	put(fake.frame, py.frame_code, (uintptr_t)fake.code);
	put(fake.code, py.object_type, CODE_TYPE);
	put(fake.code, py.code_first_line, 7);
	put(fake.code, py.code_name, (uintptr_t)fake.name);
	put(fake.code, py.code_filename, (uintptr_t)fake.name);
	put(fake.code, py.code_line_table, (uintptr_t)fake.table);
	put(fake.name, py.str_length, 1);
	put(fake.name, py.str_state, (1 | 8 | 16) << py.str_kind_shift);
	put(fake.name, py.str_ascii_data, 'f');
	remote = remote_walk_create(&py, 1, proc_open(getpid(), "mem", O_RDONLY),
				    code_table_create(9));
}

static void drop_fake(void)
{
	close(remote->memory_fd);
	code_table_destroy(remote->codes);
	g_free(remote);
}

TestSuite(hostile, .init = build_fake, .fini = drop_fake);

Test(hostile, a_reused_address_is_a_new_code_object)
{
	cr_assert_eq(remote_walk_thread(remote, THREAD_ID)->depth, 1);
	g_autofree char *before = describe_frame(remote, 0);
	put(fake.name, remote->walk.py.str_ascii_data, 'g');
	remote_walk_thread(remote, THREAD_ID);
	g_autofree char *after = describe_frame(remote, 0);
	cr_expect_str_eq(before, "f:7");
	cr_expect_str_eq(after, "g:7");
}

Test(hostile, bytes_after_a_name_are_no_part_of_its_identity)
{
	remote_walk_thread(remote, THREAD_ID);
	put(fake.name, remote->walk.py.str_ascii_data + 1, UINT64_MAX);
	remote_walk_thread(remote, THREAD_ID);
	cr_expect_eq(code_table_size(remote->codes), 1);
}

Test(hostile, a_cycle_of_frames_ends_at_the_limit)
{
	put(fake.frame, remote->walk.py.frame_previous, (uintptr_t)fake.frame);
	const struct event *event = remote_walk_thread(remote, THREAD_ID);
	cr_expect_eq(event->depth, MAX_FRAMES);
	cr_expect_eq(event->flags, FLAG_TRUNCATED);
}

Test(hostile, a_cycle_of_threads_ends)
{
	put(fake.tstate, remote->walk.py.tstate_next, (uintptr_t)fake.tstate);
	cr_expect_eq(remote_walk_thread(remote, THREAD_ID + 8)->depth, 0);
}

Test(hostile, a_frame_that_is_not_one_is_flagged)
{
	put(fake.frame, remote->walk.py.frame_previous, (uintptr_t)fake.table);
	const struct event *event = remote_walk_thread(remote, THREAD_ID);
	cr_expect_eq(event->depth, 1);
	cr_expect_eq(event->flags, FLAG_UNREADABLE);
}

Test(hostile, a_huge_length_is_not_followed)
{
	put(fake.table, remote->walk.py.bytes_size, UINT64_MAX / 2);
	remote_walk_thread(remote, THREAD_ID);
	g_autofree char *frame = describe_frame(remote, 0);
	cr_expect_str_eq(frame, "?");
}

Test(hostile, random_damage_stays_in_bounds)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(2);
	uint64_t *words = (uint64_t *)&fake;
	const int count = sizeof(fake) / sizeof(*words);
	g_autofree void *intact = g_memdup2(&fake, sizeof(fake));
	for (int round = 0; round < 1500; round++) {
		memcpy(&fake, intact, sizeof(fake));
		for (int i = 0; i < 12; i++)
			words[g_rand_int_range(random, 0, count)] =
				i % 2 ? (uintptr_t)&words[g_rand_int_range(random, 0, count)]
				      : g_rand_int(random) >> g_rand_int_range(random, 0, 32);
		cr_assert_leq(remote_walk_thread(remote, THREAD_ID)->depth, MAX_FRAMES);
	}
}
