#include "capture/host.h"

#include <fcntl.h>

#include "target/page_map.h"

static int open_memory(pid_t pid)
{
	return proc_open(pid, "mem", O_RDONLY);
}

const struct host real_host = {
	.now_ns = now_ns,
	.open_memory = open_memory,
	.mappings = proc_mappings,
	.residence = residence_of,
	.absent_bytes = page_map_absent_bytes,
	.faults = page_faults_of,
	.find_runtime = runtime_find,
};
