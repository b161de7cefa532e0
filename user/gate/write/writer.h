/* What every format of a verdict has. */
#ifndef SCALENE_GATE_WRITE_WRITER_H
#define SCALENE_GATE_WRITE_WRITER_H

#include "gate/verdict.h"
#include "report/formats.h"

/* A failed write shows in ferror(out). */
typedef void verdict_writer(const struct verdict *verdict, const struct report_style *style,
			    FILE *out);

#endif
