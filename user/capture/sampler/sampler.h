/* Captures without BPF: finds processes in /proc, and samples them from user space. */
#ifndef SCALENE_CAPTURE_SAMPLER_SAMPLER_H
#define SCALENE_CAPTURE_SAMPLER_SAMPLER_H

#include "capture/processes.h"

/* It is a method_starter that cannot fail. */
struct method *sampler_start(struct processes *processes, GError **error);

#endif
