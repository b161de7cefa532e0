/* Says whose a part of the C heap is by the size of a block that lies in it. */
#ifndef SCALENE_CAPTURE_SOURCES_HEAP_CELLS_H
#define SCALENE_CAPTURE_SOURCES_HEAP_CELLS_H

#include "capture/process.h"
#include "target/chunks.h"

#define CELL_BYTES (128 << 10)

/* The chunk at one point of the span, which is always the same for the same span. */
struct found_chunk heap_cells_chunk_in(struct process *process, int memory_fd, struct span span);
/* For a cell with such a chunk in use. It may have no owner. `is_fresh` if it has just grown. */
struct claim heap_cells_claim_for(struct process *process, uint64_t chunk_bytes, bool is_fresh);

#endif
