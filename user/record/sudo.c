#include "record/sudo.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "profile/json/read.h"
#include "record/browser.h"
#include "record/push/variables.h"
#include "util/packets.h"

#define HELPER_ARGUMENT "--capture-for="
#define NO_SUDO "cannot run sudo: %s; install it, run as root, or leave out --sudo"

/* sudo closes every descriptor and may put a terminal of its own in between, so these go by socket.
 */
enum {
	SENT_STDOUT,
	SENT_STDERR,
	SENT_CHANNEL,
	SENT_FDS
};

/* These shape the report, and sudo drops them. */
static const char *const style_variables[] = { "COLUMNS", "NO_COLOR" };

struct request {
	pid_t child;
	int wants_profile;
	char styles[G_N_ELEMENTS(style_variables)][16];
	/* The back ends' variables, each with a null at its end. sudo would log what it passed on.
	 */
	char variables[32768];
};

/* If it was asked for, the profile comes with this. */
struct outcome {
	int status;
	char objection[4096]; /* empty if the program ran */
};

/* `first` may be NULL. */
static char **sudo_command(char **arguments, const char *first)
{
	g_autoptr(GStrvBuilder) words = g_strv_builder_new();
	g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
	g_strv_builder_add(words, "sudo");
	g_strv_builder_add(words, "--");
	g_strv_builder_add(words, self ? self : arguments[0]);
	if (first)
		g_strv_builder_add(words, first);
	for (char **word = arguments + 1; *word; word++)
		g_strv_builder_add(words, *word);
	return g_strv_builder_end(words);
}

/* Returns false if they do not fit. */
static bool pack_variables(struct request *request)
{
	g_auto(GStrv) entries = variables_in_environment();
	size_t used = 0;
	for (char **entry = entries; *entry && used < sizeof(request->variables); entry++)
		used += g_strlcpy(request->variables + used, *entry,
				  sizeof(request->variables) - used) +
			1;
	return used < sizeof(request->variables);
}

int sudo_attach(char **arguments)
{
	g_auto(GStrv) command = sudo_command(arguments, NULL);
	execvp(command[0], command);
	say(NO_SUDO, g_strerror(errno));
	return EXIT_FAILURE;
}

/* Returns 0 once sudo has ended, or an errno. It gets neither the program's input nor its output.
 */
static int run_sudo(char **command, const sigset_t *mask)
{
	posix_spawn_file_actions_t streams;
	posix_spawn_file_actions_init(&streams);
	posix_spawn_file_actions_addopen(&streams, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_addopen(&streams, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	posix_spawnattr_t attributes;
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, mask);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	pid_t pid = 0;
	int failure = posix_spawnp(&pid, command[0], &streams, &attributes, command, environ);
	posix_spawn_file_actions_destroy(&streams);
	posix_spawnattr_destroy(&attributes);
	if (!failure)
		TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	return failure;
}

/* Returns the connection to the helper, or -1. */
static int start_helper(const struct session *session, GError **error)
{
	g_autofree char *unique = g_uuid_string_random();
	g_autofree char *argument = g_strconcat(HELPER_ARGUMENT "scalene-bpf/sudo/", unique, NULL);
	SCOPED_FD int listener =
		packets_listen(packets_socket(), argument + strlen(HELPER_ARGUMENT));
	g_auto(GStrv) command = sudo_command(session->options.arguments, argument);
	int failure = listener < 0 ? errno : run_sudo(command, signals_mask_before());
	if (failure) {
		fail(error, NO_SUDO, g_strerror(failure));
		return -1;
	}
	/* Anyone can see the name and connect. */
	for (int fd = 0; (fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(fd))
		if (packets_peer(fd).uid == 0)
			return fd;
	fail(error, "sudo did not start the capture; leave out --sudo to sample without BPF");
	return -1;
}

static bool take_sent_profile(int fd, profile_taker take, void *context)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	g_autoptr(GError) error = NULL;
	struct profile *profile = profile_load(path, &error);
	if (!profile)
		say("%s", error->message);
	return profile && take(context, profile);
}

int sudo_record(struct session *session, struct launch *launch, profile_taker take, void *context,
		GError **error)
{
	SCOPED_FD int helper =
		session_watch(session, launch->pid, error) ? start_helper(session, error) : -1;
	if (helper < 0)
		return EXIT_PROFILER_FAILED;
	struct request request = { .child = launch->pid, .wants_profile = take != NULL };
	for (size_t i = 0; i < G_N_ELEMENTS(style_variables); i++)
		if (getenv(style_variables[i]))
			g_strlcpy(request.styles[i], getenv(style_variables[i]),
				  sizeof(request.styles[i]));
	if (sinks_add_up(session->sinks) && !pack_variables(&request)) {
		fail(error, "the back ends' variables are too long for --sudo; put them in a file, "
			    "and give it with --credentials");
		return EXIT_PROFILER_FAILED;
	}
	const int fds[SENT_FDS] = { STDOUT_FILENO, STDERR_FILENO, launch->channel_fd };
	if (!packet_send(helper, &request, sizeof(request), fds, SENT_FDS)) {
		fail(error, "cannot reach the capture that sudo started: %s", g_strerror(errno));
		return EXIT_PROFILER_FAILED;
	}
	close_fd(&launch->channel_fd);

	for (int64_t told_ns = 0; !session_wait(session, &helper, 1, INT64_MAX);) {
		if (signals_interrupted_ns() > told_ns) {
			told_ns = signals_interrupted_ns();
			packet_send(helper, "", 1, NULL, 0);
		}
	}
	struct outcome outcome = { .status = EXIT_PROFILER_FAILED };
	SCOPED_FD int profile_fd = -1;
	if (packet_receive(helper, &outcome, sizeof(outcome), &profile_fd, 1) <= 0)
		say("the capture that sudo started ended without a profile");
	if (outcome.objection[0])
		fail(error, "%s", outcome.objection);
	else if (take && !outcome.status && !take_sent_profile(profile_fd, take, context))
		return EXIT_PROFILER_FAILED;
	if (!take && !outcome.status && session->options.open_page && !session->options.interval_ns)
		browser_show(sinks_page(session->sinks));
	return outcome.status;
}

bool sudo_is_helper(int argc, char **argv)
{
	return argc > 1 && g_str_has_prefix(argv[1], HELPER_ARGUMENT);
}

/* Lets sudo end, which gives the terminal back to the program. Returns only in the new process. */
static bool leave_sudo(void)
{
	signal(SIGHUP, SIG_IGN);
	pid_t child = fork();
	if (child > 0)
		_exit(EXIT_SUCCESS);
	int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
	for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
		dup2(nothing, stream);
	close_fd(&nothing);
	return child == 0 && setsid() > 0;
}

struct rendering {
	const struct sinks *sinks;
	int fd;
};

static bool render(void *context, struct profile *profile)
{
	struct rendering *rendering = context;
	rendering->fd = sinks_render(rendering->sinks, profile, format_for(".json"));
	profile_destroy(profile);
	return rendering->fd >= 0;
}

struct sudo_helper {
	int user_fd;
	struct request request;
	int fds[SENT_FDS];
};

struct sudo_helper *sudo_helper_connect(char **argv)
{
	struct sudo_helper helper = { .user_fd =
					      packets_connect(argv[1] + strlen(HELPER_ARGUMENT)) };
	if (helper.user_fd < 0) {
		say("%s is for our own use; pass --sudo", argv[1]);
		return NULL;
	}
	struct request *request = &helper.request;
	if (!leave_sudo() || packet_receive(helper.user_fd, request, sizeof(*request), helper.fds,
					    SENT_FDS) != sizeof(*request))
		return NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(style_variables); i++) {
		request->styles[i][sizeof(request->styles[i]) - 1] = '\0';
		setenv(style_variables[i], request->styles[i], 1);
	}
	char *end = request->variables + sizeof(request->variables) - 1;
	*end = '\0';
	for (const char *entry = request->variables; entry < end && *entry;
	     entry += strlen(entry) + 1)
		variables_adopt(entry);
	signals_catch_for_helper(helper.user_fd);
	return g_memdup2(&helper, sizeof(helper));
}

void sudo_helper_serve(struct sudo_helper *helper, struct session_options options,
		       struct sinks *sinks, const GError *objection)
{
	dup2(helper->fds[SENT_STDOUT], STDOUT_FILENO);
	dup2(helper->fds[SENT_STDERR], STDERR_FILENO);
	options.open_page = false; /* root has neither the user's browser nor their display */
	SCOPED_SESSION session = session_create(options, sinks);
	g_autoptr(GError) error = objection ? g_error_copy(objection) : NULL;
	struct launch launch = { helper->request.child, helper->fds[SENT_CHANNEL] };
	struct rendering rendering = { sinks, -1 };
	struct outcome outcome = { .status = EXIT_PROFILER_FAILED };
	if (!error)
		outcome.status = session_launch(&session, &launch, &error);
	if (error) {
		g_strlcpy(outcome.objection, error->message, sizeof(outcome.objection));
	} else {
		control_add_name(session.control, packets_peer(helper->user_fd).pid);
		if (!session_record(&session, helper->request.wants_profile ? render : NULL,
				    &rendering))
			outcome.status = EXIT_PROFILER_FAILED;
	}
	close_fd(&launch.channel_fd);
	packet_send(helper->user_fd, &outcome, sizeof(outcome), &rendering.fd, rendering.fd >= 0);
	close_fd(&rendering.fd);
	g_free(helper);
}
