/* Figures and curves as a profile keeps them. */
#ifndef SCALENE_RECORDING_SUMMARY_ROUNDING_H
#define SCALENE_RECORDING_SUMMARY_ROUNDING_H

#include "recording/holding.h"

bool has_figures(const struct figures *figures);
struct figures rounded(struct figures figures);
/* Also sets the peak, its untouched part, and the average. */
struct figures rounded_with_holding(struct figures figures, const struct holding *holding,
				    int64_t elapsed_ns);
/* As holding_points(). */
GArray *rounded_points(const struct holding *holding, int64_t elapsed_ns);
/* To what they hold. An audit may have given them more than their timeline ever had. */
void raise_peak(struct figures *figures);

#endif
