/* Where one process has been in the last moments, kept until the GPU's late samples are in. */
#ifndef SCALENE_CAPTURE_SOURCES_GPU_TRAIL_H
#define SCALENE_CAPTURE_SOURCES_GPU_TRAIL_H

#include "capture/process.h"

struct trail {
	pid_t pid;
	GArray *steps;
	uint64_t devices; /* a bit for each one that it has been counted on */
	double mb;        /* at the last reading */
	bool is_listed;   /* the driver has named it by the PID that we know */
	bool maps_driver;
	int64_t next_maps_ns;
};

struct trail *trail_create(pid_t pid);
void trail_destroy(struct trail *trail);

/* Gives this stretch of time to the thread that most likely drives the GPU. */
void trail_extend(struct trail *trail, struct process *process, int64_t from_ns, int64_t to_ns);
void trail_add_load(struct trail *trail, int64_t from_ns, int64_t to_ns, double share);
/* The GPU was read at both moments, and held `mb` at the second. `weight` is this trail's part. */
void trail_observe(struct trail *trail, int64_t from_ns, int64_t to_ns, double mb, double weight);
/* Adds the steps before that moment to their tallies, and forgets them. */
void trail_charge(struct trail *trail, int64_t until_ns);
/* Forgets the rest, whose utilisation will never be known. */
void trail_abandon(struct trail *trail);

#endif
