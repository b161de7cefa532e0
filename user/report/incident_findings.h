/* Findings on what happens seldom and hurts at once: deaths, stalls and long collections. */
#ifndef SCALENE_REPORT_INCIDENT_FINDINGS_H
#define SCALENE_REPORT_INCIDENT_FINDINGS_H

#include "profile/profile.h"

/* Each appends sentences. */
void incident_findings_add_deaths(GPtrArray *findings, const struct profile *profile);
void incident_findings_add_pauses(GPtrArray *findings, const struct profile *profile);

#endif
