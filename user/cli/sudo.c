#include "cli/sudo.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/browser.h"
#include "profile/json.h"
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
};

/* If it was asked for, the profile comes with this. */
struct outcome {
	int status;
	char objection[4096]; /* empty if the program ran */
};

bool sudo_is_needed(const struct options *options)
{
	return options->record.sudo && geteuid() != 0;
}

/* `first` may be NULL. */
static char **sudo_command(const struct options *options, const char *first)
{
	g_autoptr(GStrvBuilder) words = g_strv_builder_new();
	g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
	g_strv_builder_add(words, "sudo");
	g_strv_builder_add(words, "--");
	g_strv_builder_add(words, self ? self : options->arguments[0]);
	if (first)
		g_strv_builder_add(words, first);
	for (char **word = options->arguments + 1; *word; word++)
		g_strv_builder_add(words, *word);
	return g_strv_builder_end(words);
}

int sudo_attach(const struct options *options)
{
	g_auto(GStrv) command = sudo_command(options, NULL);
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
	g_auto(GStrv) command = sudo_command(session->options, argument);
	int failure = listener < 0 ? errno : run_sudo(command, &session->signals.mask_before);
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
	const int fds[SENT_FDS] = { STDOUT_FILENO, STDERR_FILENO, launch->channel_fd };
	if (!packet_send(helper, &request, sizeof(request), fds, SENT_FDS)) {
		fail(error, "cannot reach the capture that sudo started: %s", g_strerror(errno));
		return EXIT_PROFILER_FAILED;
	}
	close_fd(&launch->channel_fd);

	while (!session_wait(session, &helper, 1, session->signals.deadline_ns)) {
		if (now_ns() >= session->signals.deadline_ns) {
			shutdown(helper, SHUT_WR);
			session->signals.deadline_ns = INT64_MAX;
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
	if (!take && !outcome.status && session->options->report.open &&
	    !session->outputs.has_patterns)
		browser_show(&session->outputs);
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
	const struct outputs *outputs;
	int fd;
};

static bool render(void *context, struct profile *profile)
{
	struct rendering *rendering = context;
	rendering->fd = outputs_render(rendering->outputs, profile, format_for(".json"));
	profile_destroy(profile);
	return rendering->fd >= 0;
}

static void capture_for_user(int user_fd, const struct options *options, struct request request,
			     int channel_fd)
{
	SCOPED_SESSION session;
	g_autoptr(GError) error = NULL;
	struct launch launch = { request.child, channel_fd };
	struct rendering rendering = { &session.outputs, -1 };
	struct outcome outcome = { .status = EXIT_PROFILER_FAILED };
	if (session_init(&session, options, &error)) {
		session.signals = signals_catch(0);
		session.stop_fd = user_fd;
		outcome.status = session_launch(&session, &launch, &error);
	}
	if (error) {
		g_strlcpy(outcome.objection, error->message, sizeof(outcome.objection));
	} else {
		control_add_name(session.control, packets_peer(user_fd).pid);
		if (!session_record(&session, request.wants_profile ? render : NULL, &rendering))
			outcome.status = EXIT_PROFILER_FAILED;
	}
	close_fd(&launch.channel_fd);
	packet_send(user_fd, &outcome, sizeof(outcome), &rendering.fd, rendering.fd >= 0);
	close_fd(&rendering.fd);
}

int sudo_helper_main(int argc, char **argv)
{
	SCOPED_FD int user_fd = packets_connect(argv[1] + strlen(HELPER_ARGUMENT));
	if (user_fd < 0) {
		say("%s is for our own use; pass --sudo", argv[1]);
		return EXIT_PROFILER_FAILED;
	}
	struct request request;
	int fds[SENT_FDS];
	if (!leave_sudo() ||
	    packet_receive(user_fd, &request, sizeof(request), fds, SENT_FDS) != sizeof(request))
		return EXIT_PROFILER_FAILED;

	/* Before there is a stderr, since the user has seen any remarks on these options already.
	 */
	struct options options;
	bool understood = options_parse(&options, argc - 1, argv + 1, NULL) &&
			  options.action == ACTION_LAUNCH;
	dup2(fds[SENT_STDOUT], STDOUT_FILENO);
	dup2(fds[SENT_STDERR], STDERR_FILENO);
	for (size_t i = 0; i < G_N_ELEMENTS(style_variables); i++) {
		request.styles[i][sizeof(request.styles[i]) - 1] = '\0';
		setenv(style_variables[i], request.styles[i], 1);
	}
	options.capture.require_bpf = true;
	options.report.open = false; /* root has neither the user's browser nor their display */
	if (understood)
		capture_for_user(user_fd, &options, request, fds[SENT_CHANNEL]);
	options_clear(&options);
	return understood ? EXIT_SUCCESS : EXIT_PROFILER_FAILED;
}
