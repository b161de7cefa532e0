/* What all parts of a capture share: its options, its clock and its current recording. */
#ifndef SCALENE_CAPTURE_CONTEXT_H
#define SCALENE_CAPTURE_CONTEXT_H

#include "capture/host.h"
#include "capture/options.h"
#include "capture/states.h"
#include "recording/corrections.h"
#include "recording/recording.h"

struct context {
	const struct capture_options *options;
	const struct host *host;
	int64_t first_period_ns;
	bool attached, from_user_space;
	bool has_memory; /* by line */
	bool expects_library;
	struct runtime_finder *finder; /* a service borrows it */
	bool is_service;
	GHashTable *members; /* id -> struct process, for each that has this context */
	GRand *random;
	struct installed_program installed;
	struct scope chosen; /* what the program says: its marks with @profile, and `installed` */
	struct states states;

	bool wanted_on;
	bool was_off;     /* for part of the run */
	int64_t began_ns; /* when the first interpreter was found; 0 until then */

	/* These start afresh at a rotation. */
	struct recording *recording;
	struct profile *remarks;        /* the notes and marks of trust so far */
	struct corrections corrections; /* of the processes that have ended */
	int64_t start_ns;
	double start_epoch_sec;
	int64_t paused_ns; /* when it went off; 0 while it is on */
	int64_t off_ns;    /* in all, before that */
};

/* `options` and `host` must outlive the result. */
struct context *context_create(const struct capture_options *options, const struct host *host);
/* For one service of an agent. `agent` must outlive it. */
struct context *context_create_service(const struct context *agent);
void context_destroy(struct context *context);
void context_set_method(struct context *context, bool attached, bool from_user_space);
/* The first interpreter has the preloaded library, which gives memory by line with any method. */
void context_expect_library(struct context *context);

int64_t context_now_ns(const struct context *context);
/* Turns a moment of the host's clock into the time for which the recording had been on. */
int64_t context_run_ns(const struct context *context, int64_t time_ns);
bool context_is_on(const struct context *context);
/* Stretches a pause between polls that are paid for each process, if there may be hundreds. */
int64_t context_poll_pause_ns(const struct context *context, int64_t usual_ns);

/* Starts the clock, which stands still unless the capture is wanted on. */
void context_begin(struct context *context, int64_t time_ns);
void context_switch(struct context *context, bool on, int64_t time_ns);
/* Starts a new recording. Returns the old one, for the caller to destroy. */
struct recording *context_rotate(struct context *context, int64_t time_ns);

/* See installed_program_learn(). */
void context_learn_program(struct context *context, char **command, const char *script,
			   const char *text);
/* See capture_choose(). */
bool context_choose(struct context *context, const char *function, GError **error);

#endif
