/* JUnit XML: a test case for each change and budget, and one for the comparison itself. */
#ifndef SCALENE_GATE_WRITE_JUNIT_H
#define SCALENE_GATE_WRITE_JUNIT_H

#include "gate/write/writer.h"

verdict_writer verdict_write_junit;

#endif
