#include <criterion/criterion.h>

#include "made_stacks.h"
#include "record/push/labels.h"
#include "record/push/otlp.h"
#include "record/push/otlp.pb-c.h"
#include "record/push/pyroscope.h"
#include "record/push/pyroscope.pb-c.h"

static GPtrArray *encode_example(const struct protocol *protocol)
{
	struct profile *profile = profile_create();
	profile->program = g_strdup("/srv/shop/__main__.py");
	profile->trust.is_lower_bound[MALLOC_MB] = true;
	uint32_t frames[] = { add_frame(profile, "a.py", "outer", 1),
			      add_frame(profile, "a.py", "inner", 2) };
	struct figures *figures = add_stack(profile, frames, 2, add_operation(profile, "GET /"));
	figures->of[PYTHON_SEC] = 1;
	figures->of[KERNEL_SEC] = 0.5;
	figures->of[MALLOC_MB] = 2;
	g_autoptr(GArray) labels = labels_create();
	labels_set(labels, "k8s_pod-name", "replaced");
	labels_set(labels, "k8s.pod.name", "web-0");
	labels_complete(labels, profile);
	GPtrArray *bodies = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
	protocol->encode(profile, labels, bodies);
	profile_destroy(profile);
	return bodies;
}

Test(protocols, otlp_has_one_request_whose_profiles_share_their_stacks)
{
	g_autoptr(GPtrArray) bodies = encode_example(&otlp_protocol);
	cr_assert_eq(bodies->len, 1);
	Otlp__Request *request = otlp__request__unpack(NULL, g_bytes_get_size(bodies->pdata[0]),
						       g_bytes_get_data(bodies->pdata[0], NULL));
	const Otlp__Dictionary *tables = request->dictionary;
	const Otlp__ScopeProfiles *scope = request->resources[0]->scopes[0];
	cr_assert(scope->n_profiles == 2 && tables->n_stacks == 2);
	const Otlp__Sample *cpu = scope->profiles[0]->samples[0];
	const Otlp__Sample *allocated = scope->profiles[1]->samples[0];
	cr_expect(cpu->values[0] == 1500000000 && allocated->values[0] == 2 << 20);
	cr_assert(cpu->n_attribute_indexes == 2 && allocated->n_attribute_indexes == 3);
	cr_expect_str_eq(tables->attributes[allocated->attribute_indexes[2]]->value->text,
			 "a lower bound");
	const Otlp__Line *leaf =
		tables->locations[tables->stacks[cpu->stack_index]->location_indexes[0]]->lines[0];
	cr_expect_str_eq(tables->strings[tables->functions[leaf->function_index]->name_index],
			 "inner (a.py:2)");
	otlp__request__free_unpacked(request, NULL);
}

Test(protocols, pyroscope_has_a_request_for_each_figure)
{
	g_autoptr(GPtrArray) bodies = encode_example(&pyroscope_protocol);
	cr_assert_eq(bodies->len, 2);
	Pyroscope__Request *request = pyroscope__request__unpack(
		NULL, g_bytes_get_size(bodies->pdata[1]), g_bytes_get_data(bodies->pdata[1], NULL));
	g_autoptr(GString) labels = g_string_new(NULL);
	for (size_t i = 0; i < request->series[0]->n_labels; i++)
		g_string_append_printf(labels, "%s=%s,", request->series[0]->labels[i]->name,
				       request->series[0]->labels[i]->value);
	g_autofree char *expected =
		g_strdup_printf("__name__=memory,__delta__=false,k8s_pod_name=web-0,"
				"service_name=shop,host_name=%s,caveat=a lower bound,",
				g_get_host_name());
	cr_expect_str_eq(labels->str, expected);
	pyroscope__request__free_unpacked(request, NULL);
}

Test(protocols, a_reply_that_is_cut_short_or_junk_says_nothing)
{
	static const char partial[] = "\x0a\x07\x08\x01\x12\x03old";
	for (size_t length = 0; length < sizeof(partial); length++) {
		g_autoptr(GString) body = g_string_new_len(partial, (gssize)length);
		bool rejected = false;
		g_autofree char *words = otlp_protocol.read_reply(body, true, &rejected);
		cr_expect_eq(rejected, length == strlen(partial));
		cr_expect_eq(g_strcmp0(words, rejected ? "old" : NULL), 0);
		cr_expect_null(pyroscope_protocol.read_reply(body, false, &rejected));
	}
}

Test(protocols, a_url_is_a_base_unless_it_has_the_path)
{
	g_autoptr(GHashTable) variables = g_hash_table_new(g_str_hash, g_str_equal);
	g_hash_table_insert(variables, "https_proxy", "http://proxy.invalid");
	g_hash_table_insert(variables, "OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT", "http://[::1]/in/");
	const struct {
		const char *given, *url;
		bool is_proxied;
	} cases[] = {
		{ "HTTPS://a.invalid//", "https://a.invalid/v1development/profiles", true },
		{ "https://127.0.0.2:9/a%20b", "https://127.0.0.2:9/a%20b/v1development/profiles",
		  false },
		{ "http://a.invalid/v1development/profiles",
		  "http://a.invalid/v1development/profiles", false },
		{ "env", "http://[::1]/in/", false },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct endpoint *endpoint = otlp_protocol.locate(cases[i].given, variables, NULL);
		cr_assert(endpoint, "%s", cases[i].given);
		cr_expect_str_eq(endpoint->url, cases[i].url);
		cr_expect_eq(endpoint->proxy != NULL, cases[i].is_proxied);
		endpoint_destroy(endpoint);
	}
}
