/* Serves the requests of `ctl` and of the Python package. It never waits for a client. */
#ifndef SCALENE_RECORD_CONTROL_SERVER_H
#define SCALENE_RECORD_CONTROL_SERVER_H

#include "record/saver.h"

struct control;

/* `owner` is who started the profiler, which under sudo is not who it runs as. */
struct control *control_create(struct capture *capture, struct saver *saver, uid_t owner);
void control_destroy(struct control *control);

/* Answers to this PID too. A target's user may give requests. */
void control_add_name(struct control *control, pid_t pid);
void control_add_target(struct control *control, pid_t pid);

/* When this is readable, call control_serve(), which takes one request at most. */
int control_fd(const struct control *control);
void control_serve(struct control *control);

#endif
