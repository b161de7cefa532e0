/* The forms in which a verdict can be written. */
#ifndef SCALENE_GATE_FORMATS_H
#define SCALENE_GATE_FORMATS_H

#include "gate/write/github.h"
#include "gate/write/json.h"
#include "gate/write/junit.h"
#include "gate/write/markdown.h"
#include "gate/write/page.h"
#include "gate/write/text.h"

/* Each returns NULL if there is no such format. */
verdict_writer *verdict_writer_named(const char *name);
verdict_writer *verdict_writer_for(const char *path);

#endif
