#include "recording/summary/operation_rows.h"

#include "recording/summary/rounding.h"

GHashTable *operation_rows_add(const struct worksheet *sheet, struct profile *profile)
{
	GHashTable *numbers = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) recorded = g_ptr_array_new();
	g_autoptr(GArray) corrections = g_array_new(FALSE, TRUE, sizeof(struct correction));
	GArray *rows = profile->operations;
	for (guint i = 0; i < sheet->sums.tallies->len; i++) {
		const struct tally *tally = sheet->sums.tallies->pdata[i];
		struct recorded_operation *operation = tally->stack->operation;
		if (!operation || !has_figures(&sheet->figures[i]))
			continue;
		guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, operation));
		if (!number) {
			struct operation row = { .kind = operation->kind,
						 .name = g_strdup(operation->name) };
			number = g_array_append_val(rows, row)->len;
			g_hash_table_insert(numbers, operation, GUINT_TO_POINTER(number));
			g_ptr_array_add(recorded, operation);
			g_array_set_size(corrections, number);
		}
		const struct correction *correction = corrections_for(sheet->corrections, tally);
		if (correction)
			correction_add(&g_array_index(corrections, struct correction, number - 1),
				       *correction);
		figures_add(&g_array_index(rows, struct operation, number - 1).figures,
			    &sheet->figures[i]);
	}
	for (guint i = 0; i < recorded->len; i++) {
		const struct recorded_operation *operation = recorded->pdata[i];
		struct figures *figures = &g_array_index(rows, struct operation, i).figures;
		const struct holding *holding = correction_believed_holding(
			&g_array_index(corrections, struct correction, i), &operation->account);
		*figures = rounded_with_holding(*figures, holding, sheet->elapsed_ns);
		raise_peak(figures);
	}
	return numbers;
}
