/* Workflow commands, which GitHub Actions shows beside the lines of a pull request. */
#ifndef SCALENE_GATE_WRITE_GITHUB_H
#define SCALENE_GATE_WRITE_GITHUB_H

#include "gate/write/writer.h"

verdict_writer verdict_write_github;

#endif
