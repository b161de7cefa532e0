#include "agent/naming.h"

#include "recording/installed_program.h"
#include "target/proc.h"

#define HEX "0123456789abcdef"
#define CONTAINER_ID_DIGITS 64
#define POD_UID_BYTES 36
#define STATIC_POD_UID_BYTES 32

/* What a process may say of itself in OTEL_RESOURCE_ATTRIBUTES, beside the names below. */
static const char *const stated_keys[] = {
	"service.namespace",      "service.version",    "deployment.environment.name",
	"deployment.environment", "k8s.namespace.name", "k8s.deployment.name",
};

/* Returns NULL if it is not there, or is empty. */
static char *stated_attribute(char **environment, const char *key)
{
	const char *all = g_environ_getenv(environment, "OTEL_RESOURCE_ATTRIBUTES");
	g_auto(GStrv) pairs = g_strsplit(all ? all : "", ",", -1);
	char *value = NULL;
	for (char **pair = pairs; *pair; pair++) {
		char *rest = *pair;
		if (strcmp(g_strstrip(strsep(&rest, "=")), key) != 0 || !rest ||
		    !g_strstrip(rest)[0])
			continue;
		g_free(value);
		value = g_uri_unescape_string(rest, NULL);
		value = value ? value : g_strdup(rest);
	}
	return value;
}

static char *stated_variable(char **environment, const char *name)
{
	g_autofree char *value = g_strdup(g_environ_getenv(environment, name));
	return value && g_strstrip(value)[0] ? g_steal_pointer(&value) : NULL;
}

static char *stated_service(char **environment)
{
	char *name = stated_variable(environment, "OTEL_SERVICE_NAME");
	return name ? name : stated_attribute(environment, "service.name");
}

/* A host that also has cgroup v1 may leave v2 unused. */
static char *cgroup_path(const char *cgroups)
{
	g_auto(GStrv) lines = g_strsplit(cgroups, "\n", -1);
	const char *path = "";
	for (char **line = lines; *line; line++) {
		const char *slash = strchr(*line, '/');
		if (slash && slash[1] &&
		    (g_str_has_prefix(*line, "0::") || strstr(*line, ":name=systemd:")))
			path = g_str_has_prefix(*line, "0::") || !path[0] ? slash : path;
	}
	return g_strdup(path);
}

/* Docker, containerd, CRI-O and Podman all name a cgroup after it, each with its own affixes. */
static const char *find_container(const char *path)
{
	const char *found = NULL;
	for (const char *at = path; *at;) {
		size_t digits = strspn(at, HEX);
		found = digits == CONTAINER_ID_DIGITS ? at : found;
		at += MAX(digits, 1);
	}
	return found;
}

/*
 * In the name of a systemd slice, its hyphens are underscores. Seen from the agent's own pod, the
 * path may begin below "kubepods".
 */
static char *find_pod(const char *path)
{
	for (const char *at = path; (at = strstr(at, "pod"));) {
		at += strlen("pod");
		size_t length = strspn(at, HEX "-_");
		if (length == POD_UID_BYTES || length == STATIC_POD_UID_BYTES)
			return g_strdelimit(g_strndup(at, length), "_", '-');
	}
	return NULL;
}

/* A scope is a login or a container, with a name that is new each time. */
static char *find_unit(const char *path)
{
	g_auto(GStrv) parts = g_strsplit(path, "/", -1);
	const char *unit = NULL;
	for (char **part = parts; *part; part++) {
		if (g_str_has_suffix(*part, ".service"))
			unit = *part;
		else if (g_str_has_suffix(*part, ".scope") || find_container(*part))
			unit = NULL;
	}
	return g_strdup(unit);
}

/* The kubelet mounts pods/UID/containers/NAME/ID as each container's termination log. */
static char *find_container_name(const char *mounts, const char *pod)
{
	g_autofree char *before = g_strdup_printf("/%s/containers/", pod);
	const char *name = strstr(mounts, before);
	size_t length = name ? strcspn(name += strlen(before), "/ \n") : 0;
	return length ? g_strndup(name, length) : NULL;
}

static const char *base_name(const char *path)
{
	return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

/* Otherwise the first word is a program that embeds Python, or a title that may hold anything. */
static struct entry_point entry_of(char **command)
{
	const char *first = command[0] ? command[0] : "";
	return g_str_has_prefix(base_name(first), "python") && !strchr(first, ' ')
		       ? entry_point_of(command)
		       : (struct entry_point){ 0 };
}

static char *program_name(char **command)
{
	struct entry_point entry = entry_of(command);
	if (entry.module && entry.module[0])
		return g_strdup(entry.module);
	g_autofree char *path = g_strdup(entry.script ? entry.script
					 : command[0] ? command[0]
						      : "");
	if (!entry.script)
		path[strcspn(path, " :")] = '\0';
	if (g_str_has_suffix(path, "/__main__.py"))
		*strrchr(path, '/') = '\0';
	if (g_str_has_suffix(path, ".py"))
		*strrchr(path, '.') = '\0';
	g_autofree char *last = g_path_get_basename(path);
	const char *name = last + strspn(last, "[./");
	return g_strdup(name[0] ? name : "python");
}

static char *service_name(const struct process_facts *facts, const char *container_name,
			  const char *unit)
{
	char *stated = stated_service(facts->environment);
	if (stated || container_name)
		return stated ? stated : g_strdup(container_name);
	size_t length = unit ? MIN(strcspn(unit, "@"), strlen(unit) - strlen(".service")) : 0;
	return length ? g_strndup(unit, length) : program_name(facts->command);
}

/* Takes over the value, which may be NULL. */
static void add(GPtrArray *labels, const char *key, char *value)
{
	if (!value)
		return;
	g_autofree char *text = printable(value);
	g_free(value);
	if (strlen(text) > MAX_NAME_BYTES)
		*g_utf8_find_prev_char(text, text + MAX_NAME_BYTES + 1) = '\0';
	g_ptr_array_add(labels, g_strdup_printf("%s=%s", key, text));
}

/* On the node's network a pod has the node's host name. */
static char *pod_name(const struct process_facts *facts, bool is_in_pod)
{
	char *name = stated_attribute(facts->environment, "k8s.pod.name");
	if (name || !is_in_pod)
		return name;
	name = stated_variable(facts->environment, "HOSTNAME");
	if (g_strcmp0(name, facts->host) == 0)
		g_clear_pointer(&name, g_free);
	return name;
}

GPtrArray *naming_from_facts(const struct process_facts *facts)
{
	g_autofree char *path = cgroup_path(facts->cgroups);
	const char *container = find_container(path);
	char *pod = find_pod(path);
	char *container_name = pod ? find_container_name(facts->mounts, pod) : NULL;
	char *unit = find_unit(path);

	GPtrArray *labels = g_ptr_array_new_with_free_func(g_free);
	add(labels, "service.name", service_name(facts, container_name, unit));
	add(labels, "host.name", g_strdup(facts->host));
	add(labels, "systemd.unit", unit);
	add(labels, "container.id", g_strndup(container, CONTAINER_ID_DIGITS));
	add(labels, "k8s.container.name", container_name);
	add(labels, "k8s.pod.name", pod_name(facts, pod != NULL));
	add(labels, "k8s.pod.uid", pod);
	for (size_t i = 0; i < G_N_ELEMENTS(stated_keys); i++)
		add(labels, stated_keys[i], stated_attribute(facts->environment, stated_keys[i]));
	return labels;
}

/* As a worker of multiprocessing is, or one that has written its title over its environment. */
static bool is_nameless_child(pid_t pid, const struct process_facts *facts)
{
	struct entry_point entry = entry_of(facts->command);
	g_autofree char *stated = stated_service(facts->environment);
	g_autofree char *parents_cgroups = proc_read(proc_parent(pid), "cgroup");
	return !entry.script && !entry.module && !stated &&
	       g_strcmp0(facts->cgroups, parents_cgroups) == 0;
}

GPtrArray *naming_of_process(pid_t pid, const char *host, const GPtrArray *parents)
{
	g_autofree char *cgroups = proc_read(pid, "cgroup");
	/* It is long, and only a pod's says anything. */
	g_autofree char *mounts =
		cgroups && strstr(cgroups, "pod") ? proc_read(pid, "mountinfo") : NULL;
	g_auto(GStrv) command = proc_read_strings(pid, "cmdline");
	g_auto(GStrv) environment = proc_read_strings(pid, "environ");
	struct process_facts facts = { host, cgroups ? cgroups : "", mounts ? mounts : "", command,
				       environment };
	return parents && is_nameless_child(pid, &facts)
		       ? strings_extend(g_ptr_array_new_with_free_func(g_free), parents)
		       : naming_from_facts(&facts);
}

char *naming_host(void)
{
	g_auto(GStrv) environment = g_get_environ();
	char *name = stated_attribute(environment, "host.name");
	return name ? name : g_strdup(g_get_host_name());
}
