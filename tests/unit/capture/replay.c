#include "replay.h"

#include <sys/mman.h>
#include <unistd.h>

#include "../support.h"
#include "capture/events.h"

#define MADE_MEMORY_BYTES (INT64_C(1) << 48)
#define APP_CODE 1
#define LIBRARY_CODE 2
#define IMPORTLIB_CODE 3
#define FIRST_NAMED_CODE 1000

struct replay replay;

static struct {
	struct script interpreter;
	int memory_fd;
	struct processes *processes;
	uint32_t last_id;
	pid_t last_pid;
	int named_codes;
	GPtrArray *profiles;
} made;

static int64_t made_now_ns(void)
{
	return replay.now_ns;
}

static int open_made_memory(pid_t pid)
{
	return dup(made.memory_fd);
}

static GArray *made_mappings(pid_t pid)
{
	return g_array_ref(replay.mappings);
}

static bool made_residence(pid_t pid, bool proportional, struct residence *residence)
{
	*residence = (struct residence){ .anonymous_bytes = proportional ? replay.proportional_bytes
									 : replay.resident_bytes };
	return true;
}

static int64_t made_absent_bytes(pid_t pid, struct span span)
{
	return MIN(replay.absent_bytes, (int64_t)(span.end - span.start));
}

static int64_t made_faults(pid_t pid)
{
	return replay.faults;
}

static enum runtime_search find_made_runtime(struct runtime_finder *finder, pid_t pid,
					     bool thorough, struct runtime *runtime, GError **error)
{
	enum runtime_search result = replay.look ? replay.look(pid) : RUNTIME_FOUND;
	if (result == RUNTIME_REFUSED)
		fail(error, "it runs a made interpreter");
	return result == RUNTIME_FOUND
		       ? runtime_find(finder, made.interpreter.pid, true, runtime, error)
		       : result;
}

static const struct host made_host = { made_now_ns,      open_made_memory,  made_mappings,
				       made_residence,   made_absent_bytes, made_faults,
				       find_made_runtime };

static void send_code_part(const struct process *process, uint64_t id, enum code_part_kind kind,
			   const void *data, size_t size)
{
	struct code_part part = { .kind = EVENT_CODE_PART,
				  .part = kind,
				  .char_bytes = 1,
				  .process = process->id,
				  .id = id,
				  .first_line = 1,
				  .total = size,
				  .size = size };
	memcpy(part.data, data, size);
	events_handle(made.processes, &part);
}

/* In the format of 3.11 and later: each instruction is one line below the last. */
static void send_code(const struct process *process, uint64_t id, const char *file,
		      const char *name)
{
	uint8_t table[MADE_LINES][2];
	for (int i = 0; i < MADE_LINES; i++)
		memcpy(table[i], "\xe8\x02", 2);
	send_code_part(process, id, CODE_NAME, name, strlen(name));
	send_code_part(process, id, CODE_FILENAME, file, strlen(file));
	send_code_part(process, id, CODE_LINE_TABLE, table, sizeof(table));
}

static struct process *adopt(struct method *method, pid_t pid)
{
	FOR_EACH_PROCESS(process, made.processes->by_id)
	if (process->pid == pid && !process->ended_ns)
		return process;
	return processes_add(made.processes, ++made.last_id, pid);
}

static void begin(struct method *method, struct process *process, int64_t time_ns,
		  enum beginning why)
{
	send_code(process, APP_CODE, APP, "work");
	send_code(process, LIBRARY_CODE, LIBRARY, "work");
	send_code(process, IMPORTLIB_CODE, IMPORTLIB, "work");
	probe_windows_open(process, GROUP_ALLOCATIONS);
}

static void end(struct method *method, struct process *process, int64_t time_ns, enum ending why)
{
	if (!process_is_running(process))
		return;
	probe_windows_end(process);
	probe_windows_close(process, GROUP_ALLOCATIONS, time_ns);
}

static int64_t step(struct method *method)
{
	processes_remove_stale(made.processes, replay.now_ns);
	if (context_is_on(made.processes->context))
		processes_tidy(made.processes, replay.now_ns);
	return INT64_MAX;
}

static bool prepare(struct method *method, GError **error)
{
	return true;
}

static void do_nothing(struct method *method)
{
}

static void switch_off(struct method *method, int64_t time_ns)
{
}

static void describe(struct method *method, struct context *context, struct profile *profile)
{
	profile->trust.allocation_coverage = replay.coverage;
	profile->trust.import_source = g_strdup("usdt");
}

static struct method *start_made_tracer(struct processes *processes, GError **error)
{
	static struct method method = {
		.fd = -1,
		.destroy = do_nothing,
		.adopt = adopt,
		.begin = begin,
		.end = end,
		.step = step,
		.prepare = prepare,
		.switch_on = do_nothing,
		.switch_off = switch_off,
		.flush = do_nothing,
		.finish = do_nothing,
		.describe = describe,
		.rotate = do_nothing,
	};
	made.processes = processes;
	return &method;
}

static struct script start_interpreter(void)
{
	g_auto(GStrv) pythons = test_interpreters();
	struct runtime_finder *finder = runtime_finder_create();
	for (char **python = pythons;; python++) {
		cr_assert(*python, "replays need CPython 3.11 or later, with the GIL and glibc");
		struct script script = script_start(*python, "idle.py");
		g_strfreev(script_read(&script));
		struct runtime runtime;
		if (runtime_find(finder, script.pid, true, &runtime, NULL) == RUNTIME_FOUND &&
		    runtime.libc.is_glibc && runtime.interpreter->version->minor >= 11 &&
		    !runtime.interpreter->version->free_threaded) {
			runtime_finder_destroy(finder);
			return script;
		}
		script_finish(&script);
	}
}

void replay_start(void)
{
	static const struct capture_options options = {
		.period_sec = (double)PERIOD_NS / NS_PER_SEC, .memory = true, .gpu = GPU_UNWANTED
	};
	made.interpreter = start_interpreter();
	made.memory_fd = memfd_create("made memory", MFD_CLOEXEC);
	cr_assert_eq(ftruncate(made.memory_fd, MADE_MEMORY_BYTES), 0);
	made.last_id = 0;
	made.last_pid = FIRST_PID;
	made.profiles = g_ptr_array_new_with_free_func((GDestroyNotify)profile_destroy);
	replay = (struct replay){ .now_ns = 1000 * NS_PER_SEC,
				  .mappings = mappings_parse(""),
				  .coverage = 1 };
	replay.capture = capture_create_on(&options, &made_host, start_made_tracer);
	g_autoptr(GArray) pids =
		g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(pid_t)), &made.last_pid, 1);
	cr_assert(capture_attach(replay.capture, pids, NULL));
	replay.process = replay_find(made.last_id);
}

void replay_stop(void)
{
	g_ptr_array_unref(made.profiles);
	capture_destroy(replay.capture);
	g_array_unref(replay.mappings);
	close_fd(&made.memory_fd);
	script_finish(&made.interpreter);
}

void replay_wait(int64_t duration_ns)
{
	replay.now_ns += duration_ns;
	capture_step(replay.capture);
}

void replay_write(uint64_t address, uint64_t word)
{
	cr_assert_eq(pwrite(made.memory_fd, &word, sizeof(word), (off_t)address), sizeof(word));
}

void replay_switch(bool on)
{
	cr_assert(capture_switch(replay.capture, on, NULL));
}

struct process *replay_find(uint32_t id)
{
	return processes_find(made.processes, id);
}

int replay_function(const char *file, const char *name)
{
	int id = FIRST_NAMED_CODE + made.named_codes++;
	send_code(replay.process, (uint64_t)id, file, name);
	return id;
}

static uint64_t frame_at(int line)
{
	if (line == IN_IMPORTLIB)
		return (uint64_t)IMPORTLIB_CODE << FRAME_INDEX_BITS;
	if (line >= FIRST_NAMED_CODE)
		return (uint64_t)line << FRAME_INDEX_BITS;
	return (uint64_t)(line > 0 ? APP_CODE : LIBRARY_CODE) << FRAME_INDEX_BITS |
	       (uint64_t)(ABS(line) - 2);
}

void replay_send(struct event event, const int *stack)
{
	struct {
		struct event event;
		uint64_t frames[MAX_MODULE_NAME_BYTES];
	} record = { event, { 0 } };
	record.event.process = event.process ? event.process : replay.process->id;
	record.event.tid = event.tid ? event.tid : (uint32_t)replay.process->pid;
	record.event.time_ns = event.time_ns ? event.time_ns : (uint64_t)replay.now_ns;
	for (; stack && *stack; stack++)
		record.frames[record.event.depth++] = frame_at(*stack);
	events_handle(made.processes, &record);
}

void replay_ticks(int count, struct event tick, const int *stack)
{
	tick.kind = EVENT_TICK;
	tick.tick.period_ns = PERIOD_NS;
	while (count--) {
		replay.now_ns += PERIOD_NS;
		replay_send(tick, stack);
	}
}

/* Opcode 0 calls nothing. */
struct event python_tick(void)
{
	return (struct event){ .flags = FLAG_HOLDS_GIL,
			       .tick.ip = replay.process->runtime.module.code.start };
}

/* Nothing is mapped this low, and it has let the GIL go. */
struct event library_tick(void)
{
	return (struct event){ .tick.ip = 0x1000 };
}

static uint64_t chunk_bytes_for(uint64_t size)
{
	return (size + 8 + 15) & ~UINT64_C(15);
}

void replay_malloc(uint64_t address, uint64_t size, const int *stack)
{
	uint64_t header = chunk_bytes_for(size) | CHUNK_FOLLOWS_ONE_IN_USE;
	replay_write(address - 8, header);
	replay_write(address - 8 + chunk_bytes_for(size), header);
	replay_send(
		(struct event){
			.kind = EVENT_ALLOC,
			.memory = { .address = address, .size = size, .chunk_header = header } },
		stack);
}

void replay_free(uint64_t address, uint64_t size, bool seen)
{
	replay_write(address - 8 + chunk_bytes_for(size), chunk_bytes_for(size));
	if (seen)
		replay_send((struct event){ .kind = EVENT_FREE,
					    .memory = { .address = address,
							.chunk_header = chunk_bytes_for(size) } },
			    NULL);
}

void replay_memory(enum event_kind kind, uint64_t address, uint64_t size, const int *stack)
{
	replay_send((struct event){ .kind = kind,
				    .memory = { .address = address,
						.size = size,
						.anonymous_bytes = replay.resident_bytes } },
		    stack);
}

static struct process *announce(enum event_kind kind, pid_t pid)
{
	replay_send((struct event){ .kind = kind,
				    .process = ++made.last_id,
				    .birth = { (uint32_t)pid, replay.process->id } },
		    NULL);
	return replay_find(made.last_id);
}

struct process *replay_fork(void)
{
	return announce(EVENT_FORK, ++made.last_pid);
}

struct process *replay_exec(void)
{
	return announce(EVENT_EXEC, replay.process->pid);
}

void replay_exit(void)
{
	replay_send((struct event){ .kind = EVENT_THREAD_END }, NULL);
	replay_send((struct event){ .kind = EVENT_EXIT }, NULL);
}

static const struct profile *keep(struct profile *profile)
{
	cr_assert(profile);
	g_ptr_array_add(made.profiles, profile);
	return profile;
}

const struct profile *replay_snapshot(void)
{
	return keep(capture_snapshot(replay.capture, NULL));
}

const struct profile *replay_rotate(void)
{
	return keep(capture_rotate(replay.capture, NULL));
}

const struct profile *replay_finish(void)
{
	return keep(capture_finish(replay.capture, NULL));
}

double figure_at(const struct profile *profile, int line, enum metric metric)
{
	for (guint i = 0; i < profile->files->len; i++) {
		const struct source_file *file = profile->files->pdata[i];
		for (guint j = 0;
		     strcmp(file->path, line > 0 ? APP : LIBRARY) == 0 && j < file->lines->len; j++)
			if (g_array_index(file->lines, struct row, j).line == (uint32_t)ABS(line))
				return g_array_index(file->lines, struct row, j).figures.of[metric];
	}
	return 0;
}

uint64_t loss_of(const struct profile *profile, const char *cause)
{
	for (guint i = 0; i < profile->trust.losses->len; i++)
		if (strcmp(g_array_index(profile->trust.losses, struct loss, i).cause, cause) == 0)
			return g_array_index(profile->trust.losses, struct loss, i).count;
	cr_assert_fail("no loss is called %s", cause);
	return 0;
}

bool has_note(const struct profile *profile, const char *text)
{
	for (guint i = 0; i < profile->trust.notes->len; i++)
		if (strstr(profile->trust.notes->pdata[i], text))
			return true;
	return false;
}
