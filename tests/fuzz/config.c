/* The YAML file of --config, and through it the value of every option. */
#include "cli/options/options.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *arguments[] = { "scalene-bpf", "--config", (char *)fuzz_file(data, size),
			      "--",          "python3",  NULL };
	struct options options;
	g_autoptr(GError) error = NULL;
	g_assert_true(options_parse(&options, G_N_ELEMENTS(arguments) - 1, arguments, &error) ||
		      error);
	options_clear(&options);
	return 0;
}
