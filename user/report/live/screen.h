/* A part of the user's terminal to draw on, and their keys. Drawing never waits for the terminal.
 */
#ifndef SCALENE_REPORT_LIVE_SCREEN_H
#define SCALENE_REPORT_LIVE_SCREEN_H

#include <termios.h>

#include "util/util.h"

struct screen {
	int fd;
	bool shared; /* with a program's output, which goes on scrolling above us */
	bool taken;
	int width, height; /* of our part */
	int top;           /* the lines above it */
	struct termios modes_before;
};

/* Changes nothing until the first screen_fit(). */
bool screen_open(struct screen *screen, bool shared, GError **error);
/* Leaves the terminal as it was. */
void screen_close(struct screen *screen);

/* Takes our part, or follows a change of size. Returns whether it must be drawn anew. */
bool screen_fit(struct screen *screen);
/* `text` is lines of at most screen->width. */
void screen_draw(const struct screen *screen, const char *text);

#endif
