#include "report/live/screen.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define MOVE_TO_LINE "\033[%d;1H"
#define SCROLL_ONLY_DOWN_TO "\033[1;%dr"
#define SCROLL_ALL "\033[r"
#define ERASE_LINE "\033[2K"
#define ERASE_BELOW "\033[J"
#define TAKE_WHOLE_SCREEN "\033[?1049h\033[?25l"
#define GIVE_WHOLE_SCREEN_BACK "\033[?25h\033[?1049l"
#define MOVE_UP "\033[%dA"
#define INDEX "\033D" /* down a line, scrolling if need be, in the same column */
#define PLAIN "\033[0m"

#define FLUSH_PATIENCE_MS 1000

bool screen_open(struct screen *screen, bool shared, GError **error)
{
	/* Opened anew, so that only our own writes are non-blocking. Under --sudo there is no
	 * /dev/tty. */
	int flags = O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC;
	*screen = (struct screen){ .fd = open("/dev/tty", flags), .shared = shared };
	if (screen->fd < 0 && isatty(STDERR_FILENO))
		screen->fd = open("/proc/self/fd/2", flags);
	pid_t foreground = tcgetpgrp(screen->fd);
	if (foreground > 0 && foreground != getpgrp()) {
		close_fd(&screen->fd);
		return fail(error, "--live needs the terminal; run it in the foreground");
	}
	if (screen->fd >= 0 && g_strcmp0(getenv("TERM"), "dumb") != 0 &&
	    tcgetattr(screen->fd, &screen->modes_before) == 0)
		return true;
	close_fd(&screen->fd);
	return fail(error, "--live needs a terminal; run it in one, or use --profile-interval to "
			   "write files as it goes");
}

/* What a stalled terminal cannot take is dropped, after waiting `patience_ms` for it. */
static void put(const struct screen *screen, const GString *text, int patience_ms)
{
	struct pollfd writable = { .fd = screen->fd, .events = POLLOUT };
	ssize_t written = 1;
	for (size_t at = 0; at < text->len && written > 0 && poll(&writable, 1, patience_ms) > 0;
	     at += (size_t)written)
		written = write(screen->fd, text->str + at, text->len - at);
}

static void append_leaving(GString *text, const struct screen *screen)
{
	if (screen->shared)
		g_string_append_printf(
			text, SAVE_CURSOR SCROLL_ALL MOVE_TO_LINE ERASE_BELOW RESTORE_CURSOR,
			screen->top + 1);
	else
		g_string_append(text, PLAIN GIVE_WHOLE_SCREEN_BACK);
}

static void append_entering(GString *text, const struct screen *screen)
{
	if (!screen->shared) {
		g_string_append(text, TAKE_WHOLE_SCREEN);
		return;
	}
	for (int line = 0; line < screen->height; line++)
		g_string_append(text, INDEX);
	g_string_append_printf(text, MOVE_UP SAVE_CURSOR SCROLL_ONLY_DOWN_TO RESTORE_CURSOR,
			       screen->height, screen->top);
}

bool screen_fit(struct screen *screen)
{
	struct winsize window = { 0 };
	ioctl(screen->fd, TIOCGWINSZ, &window);
	int width = window.ws_col ? window.ws_col : 80;
	int lines = window.ws_row ? MAX(window.ws_row, 3) : 24;
	if (screen->taken && width == screen->width && lines == screen->top + screen->height)
		return false;

	g_autoptr(GString) text = g_string_new(NULL);
	if (screen->taken)
		append_leaving(text, screen);
	screen->taken = true;
	screen->width = width;
	screen->top = screen->shared ? MAX(lines / 3, 2) : 0;
	screen->height = lines - screen->top;
	append_entering(text, screen);
	put(screen, text, 0);

	/* Ctrl-C still works. Ctrl-Z would leave the terminal like this, and Ctrl-S would freeze
	 * it. */
	struct termios modes = screen->modes_before;
	modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
	modes.c_iflag &= ~(tcflag_t)IXON;
	modes.c_cc[VSUSP] = _POSIX_VDISABLE;
	modes.c_cc[VMIN] = 1;
	modes.c_cc[VTIME] = 0;
	tcsetattr(screen->fd, TCSANOW, &modes);
	return true;
}

void screen_draw(const struct screen *screen, const char *text)
{
	g_autoptr(GString) frame = g_string_new(SAVE_CURSOR);
	for (int line = 1; line <= screen->height; line++) {
		size_t length = strcspn(text, "\n");
		g_string_append_printf(frame, MOVE_TO_LINE PLAIN ERASE_LINE "%.*s",
				       screen->top + line, (int)length, text);
		text += length + (text[length] != '\0');
	}
	put(screen, g_string_append(frame, RESTORE_CURSOR), 0);
}

void screen_close(struct screen *screen)
{
	if (screen->taken) {
		g_autoptr(GString) text = g_string_new(NULL);
		append_leaving(text, screen);
		put(screen, text, FLUSH_PATIENCE_MS);
		tcsetattr(screen->fd, TCSANOW, &screen->modes_before);
	}
	close_fd(&screen->fd);
}
