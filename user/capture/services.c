#include "capture/services.h"

#include "capture/allowances.h"
#include "capture/describe.h"
#include "capture/entry.h"
#include "capture/intervals.h"
#include "capture/search.h"
#include "capture/sources/sources.h"
#include "util/cpu_budget.h"
#include "util/descriptors.h"

#define MIN_TURN_PAUSE_NS NS_PER_SEC

/*
 * The sources pace their polls for one program. Here the services take turns at them, within one
 * share however many there are.
 */
static const struct cpu_share turns_share = { 300, NS_PER_SEC / 300 };

struct service {
	char *key;
	GPtrArray *labels;
	struct processes *view;
	int64_t turn_ns; /* its last */
};

struct services {
	struct context *context; /* of no service: it has the clock, and records nothing */
	struct processes *processes;
	GHashTable *by_key;
	GQueue turns; /* struct service, the next first */
	struct cpu_budget turns_budget;
};

static const struct state_type service_type = { .size = sizeof(struct service *) };

static struct service **service_of(struct context *context)
{
	return states_get(&context->states, &service_type);
}

static void service_destroy(void *data)
{
	struct service *service = data;
	struct context *context = service->view->context;
	processes_destroy(service->view);
	context_destroy(context);
	g_ptr_array_unref(service->labels);
	g_free(service->key);
	g_free(service);
}

struct services *services_create(const struct capture_options *options, GError **error)
{
	descriptors_raise_limit();
	struct services *services = g_new0(struct services, 1);
	services->context = context_create(options, &real_host);
	services->processes = processes_create(services->context);
	services->by_key = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, service_destroy);
	context_set_method(services->context, true, false);
	if (!processes_start_method(services->processes, tracer_start, error)) {
		services_destroy(services);
		return NULL;
	}
	struct method *method = services->processes->method;
	method->prepare(method, NULL);
	context_begin(services->context, now_ns());
	method->switch_on(method);
	return services;
}

void services_destroy(struct services *services)
{
	if (!services)
		return;
	processes_destroy(services->processes);
	g_queue_clear(&services->turns);
	g_hash_table_unref(services->by_key);
	context_destroy(services->context);
	g_free(services);
}

bool services_report_programs(struct services *services, int cgroup_fd, program_observer observer,
			      void *context)
{
	return tracer_report_programs(services->processes->method, cgroup_fd, observer, context);
}

static enum runtime_search search(const struct services *services, pid_t pid,
				  struct runtime *runtime, GError **error)
{
	/* Only a thorough search says why an interpreter's library cannot be read. */
	g_autofree char *program = proc_readlink(pid, "exe");
	bool thorough = program && strstr(program, "/python");
	enum runtime_search result =
		runtime_find(services->context->finder, pid, thorough, runtime, error);
	return result == RUNTIME_LOADING && proc_age_ns(pid) > LOADER_PATIENCE_NS ? RUNTIME_FOUND
										  : result;
}

enum runtime_search services_search(struct services *services, pid_t pid, GError **error)
{
	struct runtime runtime;
	return search(services, pid, &runtime, error);
}

static char *key_of(const GPtrArray *labels)
{
	GString *key = g_string_new(NULL);
	for (guint i = 0; i < labels->len; i++)
		g_string_append_printf(key, "%s\n", (const char *)labels->pdata[i]);
	return g_string_free(key, FALSE);
}

static struct service *add_service(struct services *services, const GPtrArray *labels)
{
	struct context *context = context_create_service(services->context);
	struct service *service = *service_of(context) = g_new0(struct service, 1);
	service->key = key_of(labels);
	service->labels = strings_extend(g_ptr_array_new_with_free_func(g_free), labels);
	service->view = processes_create_view(context, services->processes->method);
	g_hash_table_insert(services->by_key, service->key, service);
	g_queue_push_head(&services->turns, service);
	SOURCES_CALL(start, context);
	context_begin(context, now_ns());
	tracer_add_service(services->processes->method, service->view);
	return service;
}

static struct process *find_process(const struct services *services, pid_t pid)
{
	FOR_EACH_PROCESS(process, services->processes->by_id)
	if (process->pid == pid && process_is_alive(process))
		return process;
	return NULL;
}

enum admission services_admit(struct services *services, pid_t pid, const GPtrArray *labels)
{
	struct method *method = services->processes->method;
	g_autofree char *key = key_of(labels);
	struct service *service = g_hash_table_lookup(services->by_key, key);
	if ((!service && g_hash_table_size(services->by_key) >= MAX_SERVICES) ||
	    g_hash_table_size(services->processes->by_id) >= MAX_PROCESSES)
		return ADMISSION_NO_ROOM;
	struct process *process = method->adopt(method, pid);
	if (!process || process->ended_ns)
		return ADMISSION_TOO_LATE;
	if (process->runs_python)
		return ADMITTED;
	/* Looked for again after the adoption, so that any later exec is seen. */
	struct runtime runtime;
	if (search(services, pid, &runtime, NULL) != RUNTIME_FOUND) {
		tracer_release(method, process);
		return ADMISSION_TOO_LATE;
	}
	service = service ? service : add_service(services, labels);
	process_set_context(process, service->view->context);
	processes_begin_python(service->view, process, &runtime);
	describe_interpreter(process);
	const struct process *parent = find_process(services, process->ancestors[0]);
	entry_learn(process, parent && parent->context == process->context);
	return ADMITTED;
}

const GPtrArray *services_labels_of(const struct services *services, pid_t pid)
{
	struct process *process = find_process(services, pid);
	return process ? (*service_of(process->context))->labels : NULL;
}

GHashTable *services_pids(const struct services *services)
{
	GHashTable *pids = g_hash_table_new(NULL, NULL);
	FOR_EACH_PROCESS(process, services->processes->by_id)
	if (process_is_alive(process))
		g_hash_table_add(pids, GINT_TO_POINTER(process->pid));
	return pids;
}

void services_release(struct services *services, pid_t pid)
{
	struct process *process = find_process(services, pid);
	if (process)
		tracer_release(services->processes->method, process);
}

int services_fd(const struct services *services)
{
	return services->processes->method->fd;
}

static void poll_sources(struct service *service)
{
	if (context_is_on(service->view->context))
		sources_step(service->view->context, service->view->by_id);
}

static void take_turns(struct services *services, int64_t time_ns)
{
	for (struct service *service = NULL;
	     time_ns > cpu_budget_due_ns(services->turns_budget, turns_share) &&
	     (service = g_queue_peek_head(&services->turns)) &&
	     time_ns - service->turn_ns >= MIN_TURN_PAUSE_NS;) {
		int64_t start_ns = thread_cpu_ns();
		processes_tidy(service->view, time_ns);
		poll_sources(service);
		service->turn_ns = time_ns;
		g_queue_push_tail_link(&services->turns, g_queue_pop_head_link(&services->turns));
		cpu_budget_spend(&services->turns_budget, turns_share, time_ns,
				 thread_cpu_ns() - start_ns);
	}
}

int64_t services_step(struct services *services)
{
	struct method *method = services->processes->method;
	int64_t next_ns = method->step(method);
	/* Tidying must wait until no event does. */
	if (next_ns && context_is_on(services->context))
		take_turns(services, now_ns());
	return next_ns;
}

bool services_switch(struct services *services, bool on, GError **error)
{
	struct method *method = services->processes->method;
	if (on == services->context->wanted_on)
		return true;
	if (on) {
		processes_resume(services->processes, now_ns());
		if (!method->prepare(method, error))
			return false;
	}
	int64_t time_ns = now_ns();
	if (!on)
		method->switch_off(method, time_ns);
	context_switch(services->context, on, time_ns);
	FOR_EACH_VALUE (struct service, service, services->by_key) {
		if (!on)
			SOURCES_CALL(settle, service->view->context);
		context_switch(service->view->context, on, time_ns);
	}
	if (on)
		method->switch_on(method);
	return true;
}

/* Nobody has vetted the command lines of a whole host, and they may hold secrets. */
static void forget_arguments(struct profile *profile, const char *name)
{
	g_ptr_array_set_size(profile->command, 0);
	g_ptr_array_add(profile->command, g_strdup(name));
	for (guint i = 0; i < profile->processes->len; i++) {
		struct task *process = &g_array_index(profile->processes, struct task, i);
		if (process->id) {
			g_free(process->name);
			process->name = g_strdup(name);
		}
	}
	g_ptr_array_set_size(profile->installed.packages, 0);
	g_ptr_array_set_size(profile->installed.launchers, 0);
	/* In a program that embeds Python, what looks like a script may be any argument. */
	bool has_run = false;
	for (guint i = 0; i < profile->files->len; i++)
		has_run |= g_strcmp0(((struct source_file *)profile->files->pdata[i])->path,
				     profile->program) == 0;
	if (!has_run)
		g_clear_pointer(&profile->program, g_free);
}

static void add_profile(const struct services *services, const struct service *service,
			struct profile *profile, GPtrArray *profiles)
{
	/* A service outlasts its last process for a moment. */
	if (!profile->processes->len) {
		profile_destroy(profile);
		return;
	}
	strings_extend(profile->labels, service->labels);
	strings_extend(profile->trust.notes, services->context->remarks->trust.notes);
	profile->trust.is_estimate[IDLE_SEC] = true;
	forget_arguments(profile, strchr(service->labels->pdata[0], '=') + 1);
	g_ptr_array_add(profiles, profile);
}

static gboolean retire_if_empty(void *key, void *data, void *context)
{
	struct services *services = context;
	struct service *service = data;
	if (g_hash_table_size(service->view->by_id))
		return FALSE;
	tracer_remove_service(services->processes->method, service->view);
	g_queue_remove(&services->turns, service);
	return TRUE;
}

GPtrArray *services_rotate(struct services *services)
{
	struct method *method = services->processes->method;
	GPtrArray *profiles = g_ptr_array_new_with_free_func((GDestroyNotify)profile_destroy);
	method->flush(method);
	FOR_EACH_VALUE (struct service, service, services->by_key) {
		poll_sources(service);
		allowances_note(service->view);
		add_profile(services, service, intervals_rotate(service->view), profiles);
		poll_sources(service);
		tracer_keep_probes(method);
	}
	g_hash_table_foreach_remove(services->by_key, retire_if_empty, services);
	g_autoptr(GPtrArray) views = g_ptr_array_new();
	FOR_EACH_VALUE (struct service, service, services->by_key)
		g_ptr_array_add(views, service->view);
	allowances_give_out(views);
	recording_destroy(context_rotate(services->context, now_ns()));
	method->rotate(method);
	return profiles;
}

GPtrArray *services_finish(struct services *services)
{
	struct method *method = services->processes->method;
	GPtrArray *profiles = g_ptr_array_new_with_free_func((GDestroyNotify)profile_destroy);
	method->finish(method);
	int64_t time_ns = now_ns();
	FOR_EACH_VALUE (struct service, service, services->by_key) {
		poll_sources(service);
		SOURCES_CALL(settle, service->view->context);
		processes_end_all(service->view, time_ns);
		add_profile(services, service, intervals_summarize(service->view, time_ns),
			    profiles);
	}
	return profiles;
}

struct services_counts services_count(const struct services *services)
{
	struct services_counts counts = { .services = g_hash_table_size(services->by_key),
					  .is_on = services->context->wanted_on,
					  .kernel = tracer_counts(services->processes->method) };
	FOR_EACH_PROCESS(process, services->processes->by_id)
	counts.processes += process_is_alive(process);
	return counts;
}
