/* The endpoints, tasks and tests that a recording has met. */
#ifndef SCALENE_RECORDING_RECORDED_OPERATIONS_H
#define SCALENE_RECORDING_RECORDED_OPERATIONS_H

#include "recording/account.h"

struct recorded_operation {
	enum operation_kind kind;
	char *name;
	struct account account;
};

struct recorded_operations;

struct recorded_operations *recorded_operations_create(void);
void recorded_operations_destroy(struct recorded_operations *operations);

/* The same arguments give the same object. Past MAX_OPERATIONS, new names of a kind share one. */
struct recorded_operation *recorded_operation_of(struct recorded_operations *operations,
						 enum operation_kind kind, const char *name);

#endif
