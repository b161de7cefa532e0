#include "cli/doctor/doctor.h"

#include <stdlib.h>

#include "cli/doctor/host.h"
#include "cli/doctor/process.h"

int command_doctor(const struct options *options)
{
	struct checklist list = { 0 };
	bool bpf_works = doctor_examine_host(&list);
	const GArray *pids = options->record.pids;
	for (guint i = 0; i < pids->len; i++) {
		putchar('\n');
		doctor_examine_process(&list, g_array_index(pids, pid_t, i));
	}
	if (!list.failures)
		puts("\nA full capture would work.");
	else
		printf("\nA full capture would not work: %u %s failed.\n", list.failures,
		       list.failures == 1 ? "check" : "checks");
	if (!bpf_works)
		puts("Without BPF, a launch is sampled from user space: time, stacks and memory by "
		     "line, but no copies, GIL waits or collections.");
	return list.failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
