/* The HTML report: one page that needs nothing else. */
#ifndef SCALENE_REPORT_PAGE_HTML_H
#define SCALENE_REPORT_PAGE_HTML_H

#include "report/formats.h"

void html_report_write(const struct profile *profile, const struct report_style *style, FILE *out);

#endif
