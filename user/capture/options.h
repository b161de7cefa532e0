/* What the user asked a capture for. */
#ifndef SCALENE_CAPTURE_OPTIONS_H
#define SCALENE_CAPTURE_OPTIONS_H

#include "recording/scope.h"

/* The default of --overhead, for which the bursts and the rates of samples are sized. */
#define USUAL_OVERHEAD_PERCENT 3

enum gpu_choice {
	GPU_IF_PRESENT,
	GPU_WANTED, /* say why, if there is none */
	GPU_UNWANTED,
};

struct capture_options {
	double period_sec;
	bool clock_slows;
	bool memory;
	double overhead_percent;
	bool bounds_small_objects; /* the user gave that figure */
	bool exact;
	bool no_preload;
	bool native;
	bool no_children;
	bool require_bpf, no_bpf;
	bool no_waits;  /* count only time on a CPU */
	bool no_stacks; /* keep only the frame that is charged */
	bool no_awaits;
	bool no_sources; /* keep no source text */
	bool is_agent;   /* it runs for ever over many services: see services.h */
	enum gpu_choice gpu;
	struct scope scope;
};

#endif
