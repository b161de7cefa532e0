#include "cli/doctor.h"

#include "cli/commands.h"

static void print_row(const char *mark, const char *topic, const char *format, va_list values)
{
	g_autofree char *text = g_strdup_vprintf(format, values);
	g_autofree char *safe = printable(text);
	printf("%-5s %-14s %s\n", mark, topic, safe);
}

void doctor_row(struct doctor *doctor, enum verdict verdict, const char *topic, const char *format,
		...)
{
	static const char *const marks[] = { "ok", "note", "FAIL" };
	doctor->failures += verdict == VERDICT_FAIL;
	va_list values;
	va_start(values, format);
	print_row(marks[verdict], topic, format, values);
	va_end(values);
}

void doctor_remedy(const char *format, ...)
{
	va_list values;
	va_start(values, format);
	print_row("", "  remedy:", format, values);
	va_end(values);
}

void doctor_error(struct doctor *doctor, const char *topic, const GError *error)
{
	g_auto(GStrv) parts = g_strsplit(error->message, "; ", 2);
	doctor_row(doctor, VERDICT_FAIL, topic, "%s", parts[0]);
	doctor_remedy("%s", parts[1] ? parts[1] : "use one that is supported");
}

int command_doctor(const struct options *options)
{
	struct doctor doctor = { 0 };
	doctor_examine_host(&doctor);
	const GArray *pids = options->record.pids;
	for (guint i = 0; i < pids->len; i++) {
		putchar('\n');
		doctor_examine_process(&doctor, g_array_index(pids, pid_t, i));
	}
	if (!doctor.failures)
		puts("\nA full capture would work.");
	else
		printf("\nA full capture would not work: %u %s failed.\n", doctor.failures,
		       doctor.failures == 1 ? "check" : "checks");
	if (!doctor.bpf_works)
		puts("Without BPF, a launch is sampled from user space: time, stacks and the "
		     "footprint, but no memory by line.");
	return doctor.failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
