/* For a pull request's comment or a job's summary. */
#ifndef SCALENE_GATE_WRITE_MARKDOWN_H
#define SCALENE_GATE_WRITE_MARKDOWN_H

#include "gate/write/writer.h"

verdict_writer verdict_write_markdown;

#endif
