/* How far the sampling of blocks may have moved a size. All of this is 0 for exact figures. */
#ifndef SCALENE_GATE_SAMPLING_H
#define SCALENE_GATE_SAMPLING_H

#include "gate/comparison.h"

/* The standard error of subject_rise(), if nothing had really changed. */
double sampling_error_of_rise(const struct comparison *comparison, const struct subject *subject,
			      enum measure measure);
/* The part of a rise, or if negative of a fall, that may be due to thinner samples on one side. */
double sampling_bias_of_rise(const struct comparison *comparison, const struct subject *subject,
			     enum measure measure);
/* How far the new runs' median may be from the truth. */
double sampling_margin(const struct comparison *comparison, const struct subject *subject,
		       enum measure measure);

#endif
