/* The HTML page. page/diff.js draws it from what this writes. */
#ifndef SCALENE_GATE_WRITE_PAGE_H
#define SCALENE_GATE_WRITE_PAGE_H

#include "gate/write/writer.h"

verdict_writer verdict_write_page;

#endif
