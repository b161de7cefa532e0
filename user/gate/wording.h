/* A verdict in words, for every format that people read. Text from the target is in it, raw. */
#ifndef SCALENE_GATE_WORDING_H
#define SCALENE_GATE_WORDING_H

#include "gate/verdict.h"

/* In the order in which they are listed. */
enum section {
	SECTION_REGRESSIONS,
	SECTION_EXCEEDED,
	SECTION_UNSURE,
	SECTION_UNCHECKED,
	SECTION_CHANGES,
	SECTION_IMPROVEMENTS,
	SECTION_MET,
	SECTIONS,
};

extern const char *const section_titles[SECTIONS];

static inline bool section_fails(enum section section)
{
	return section <= SECTION_EXCEEDED;
}

/* A struct detail in words. */
struct clue {
	char *place, *amounts, *text;
};

/* A change or a budget in words. */
struct item {
	enum section section;
	const char *name; /* of the function, or "whole run" */
	const char *measure;
	const char *budget; /* its rule, or NULL for a change */
	const char *path;   /* with `line`, where an annotation goes; NULL for the whole run */
	uint32_t line;
	char *place;   /* of the function; an operation's kind; "" for the whole run */
	char *amounts; /* "0.20s → 0.25s (+25%)" */
	char *remark;  /* or "" */
	GArray *clues; /* struct clue */
	double excess; /* its rise, or its amount over the budget, as a share of the whole run's */
};

/* Returns the struct item for every change and budget, by section. */
GArray *items_of(const struct verdict *verdict);
/* Whether the item at this index is the first of its section. */
bool item_opens_section(const GArray *items, guint index);
/* Returns "parse (app.py:12): cpu 0.20s → 0.25s (+25%)". */
char *item_summary(const struct item *item);
/* Returns the summary, the remark and the clues, on lines of their own and made printable. */
char *item_paragraph(const struct item *item);

/* Returns "FAIL: 2 regressions" or the like. */
char *verdict_headline(const struct verdict *verdict);
/* Returns a sentence on the runs and their totals, or "" if there are none. */
char *verdict_context(const struct verdict *verdict);

#endif
