#include "recording/recorded_operations.h"

#include "recording/interning.h"

struct recorded_operations {
	GHashTable *set;
};

static guint operation_hash(const void *operation)
{
	return g_str_hash(((const struct recorded_operation *)operation)->name);
}

static gboolean operation_equal(const void *left, const void *right)
{
	const struct recorded_operation *a = left;
	const struct recorded_operation *b = right;
	return a->kind == b->kind && strcmp(a->name, b->name) == 0;
}

static void operation_destroy(void *data)
{
	struct recorded_operation *operation = data;
	account_clear(&operation->account);
	g_free(operation->name);
	g_free(operation);
}

struct recorded_operations *recorded_operations_create(void)
{
	struct recorded_operations *operations = g_new(struct recorded_operations, 1);
	operations->set =
		g_hash_table_new_full(operation_hash, operation_equal, operation_destroy, NULL);
	return operations;
}

void recorded_operations_destroy(struct recorded_operations *operations)
{
	g_hash_table_unref(operations->set);
	g_free(operations);
}

struct recorded_operation *recorded_operation_of(struct recorded_operations *operations,
						 enum operation_kind kind, const char *name)
{
	struct recorded_operation key = { .kind = kind, .name = (char *)name };
	if (g_hash_table_size(operations->set) >= MAX_OPERATIONS &&
	    !g_hash_table_contains(operations->set, &key))
		key.name = FURTHER_OPERATIONS;
	struct recorded_operation *operation = g_hash_table_lookup(operations->set, &key);
	if (operation)
		return operation;
	key.name = g_strdup(key.name);
	return intern(operations->set, &key, sizeof(key));
}
