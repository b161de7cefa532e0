/*
 * A source measures one thing. NAME.c defines NAME_source, and is listed in meson.build here. It
 * keeps what it must remember in states of its own. Any member may be NULL.
 */
#ifndef SCALENE_CAPTURE_SOURCES_SOURCE_H
#define SCALENE_CAPTURE_SOURCES_SOURCE_H

#include "capture/process.h"

typedef void (*event_handler)(struct process *process, const struct event *event);

struct source {
	/* Each kind of event has one handler. It gets only processes that run Python. */
	event_handler on[EVENT_KINDS];

	void (*inherit)(struct process *child, struct process *parent);
	/* Events were missed: the capture was off, or the interpreter was finalised. */
	void (*after_gap)(struct process *process);
	/* After the latter, nothing in the interpreter is where it was. */
	void (*start_again)(struct process *process);
	/* The recording has been summed up for the last time, and its states are about to go. */
	void (*hand_on)(struct process *process);
	/* The recording is a new one. Tallies of the old one last until this returns. */
	void (*carry)(struct process *process);
	/* A few times a second, when no event is waiting. */
	void (*tidy)(struct process *process);
	/* At its end, or for a profile while it lives. It must change nothing but its last two
	 * arguments. */
	void (*conclude)(struct process *process, struct profile *remarks,
			 struct corrections *corrections);
	/* Like that, but only for a process that runs on beyond the profile. */
	void (*take_stock)(struct process *process, struct profile *remarks,
			   struct corrections *corrections);
	void (*end)(struct process *process);

	void (*start)(struct context *context);
	/* Polls while the capture is on. `processes` maps ids to them. Returns when to call it
	 * next. */
	int64_t (*step)(struct context *context, GHashTable *processes);
	/* Charges what it can: the capture goes off, or its recording ends. */
	void (*settle)(struct context *context);
	/* Adds its losses, notes and marks of trust to a profile that has its figures. */
	void (*describe)(struct context *context, struct profile *profile);
};

#endif
