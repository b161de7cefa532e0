#include <criterion/criterion.h>

#include "agent/naming.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define UID "6f1c0e0a-3b1d-4c55-9a57-0d5a1c2b3e4f"
#define SLICED_UID "6f1c0e0a_3b1d_4c55_9a57_0d5a1c2b3e4f"

/* Lists are joined by "|". The host's label is left out of what is compared. */
static void expect(const char *cgroups, const char *mounts, const char *command,
		   const char *environment, const char *expected)
{
	g_auto(GStrv) words = g_strsplit(command, "|", -1);
	g_auto(GStrv) variables = g_strsplit(environment, "|", -1);
	g_autoptr(GPtrArray) labels = naming_from_facts(
		&(struct process_facts){ "node", cgroups, mounts, words, variables });
	cr_expect_str_eq(labels->pdata[1], "host.name=node");
	g_ptr_array_remove_index(labels, 1);
	g_ptr_array_add(labels, NULL);
	g_autofree char *joined = g_strjoinv("|", (char **)labels->pdata);
	cr_expect_str_eq(joined, expected);
}

Test(naming, a_program_is_named_without_its_arguments)
{
	const char *const cases[][2] = {
		{ "/venv/bin/python3|-u|/venv/bin/gunicorn|secret:app", "gunicorn" },
		{ "python3|-W|ignore|/srv/report.py|secret", "report" },
		{ "python3|-m|celery|secret", "celery" },
		{ "python3|/srv/shop/__main__.py", "shop" },
		{ "python3|/srv/shop/", "shop" },
		{ "python3.12|-c|secret", "python3.12" },
		{ "python3|-|secret", "python3" },
		{ "/usr/bin/uwsgi|--env|secret", "uwsgi" },
		{ "gunicorn: worker [secret]", "gunicorn" },
		{ "[celeryd: redis://a:b@c/secret]", "celeryd" },
		{ "title redis://a:b@c/python|secret", "title" },
		{ "python3|.py", "python" },
		{ "", "python" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *expected = g_strconcat("service.name=", cases[i][1], NULL);
		expect("0::/\n", "", cases[i][0], "", expected);
	}
}

Test(naming, units)
{
	expect("0::/system.slice/system-shop.slice/shop@2.service\n", "", "python3", "",
	       "service.name=shop|systemd.unit=shop@2.service");
	expect("1:name=systemd:/system.slice/shop.service\n0::/\n", "", "python3", "",
	       "service.name=shop|systemd.unit=shop.service");
	expect("0::/user.slice/user-1000.slice/user@1000.service/app.slice/vte-spawn-1.scope\n", "",
	       "python3|job.py", "", "service.name=job");
}

Test(naming, containers_of_each_runtime)
{
	const char *const paths[] = { "0::/docker/" ID, "0::/system.slice/docker-" ID ".scope",
				      "0::/user@1.service/libpod-" ID ".scope/container",
				      "0::/system.slice/containerd.service/" ID };
	for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
		expect(paths[i], "", "python3", "HOSTNAME=0123",
		       "service.name=python3|container.id=" ID);
}

Test(naming, pods_under_each_driver)
{
	const char *const paths[] = {
		"0::/kubepods/burstable/pod" UID "/" ID,
		"0::/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" SLICED_UID
		".slice/cri-containerd-" ID ".scope",
		/* From inside the agent's own cgroup namespace. */
		"0::/../../kubepods-burstable-pod" SLICED_UID ".slice/crio-" ID ".scope",
		"0::/../../pod" UID "/" ID,
	};
	const char *mounts = "9 8 8:1 /var/lib/kubelet/pods/" UID "/containers/web/1f2e3d4c "
			     "/dev/termination-log rw - ext4 /dev/sda1 rw\n";
	for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
		expect(paths[i], mounts, "python3", "HOSTNAME=web-7",
		       "service.name=web|container.id=" ID
		       "|k8s.container.name=web|k8s.pod.name=web-7|k8s.pod.uid=" UID);
	expect(paths[0], "", "python3", "HOSTNAME=node",
	       "service.name=python3|container.id=" ID "|k8s.pod.uid=" UID);
}

Test(naming, only_names_come_from_the_environment)
{
	expect("", "", "python3",
	       "OTEL_SERVICE_NAME= |OTEL_RESOURCE_ATTRIBUTES=token=secret,,x, service.name = a%20b,"
	       "service.version=100%,k8s.namespace.name=",
	       "service.name=a b|service.version=100%");
	expect("0::/a.service", "", "python3",
	       "OTEL_SERVICE_NAME=b|OTEL_RESOURCE_ATTRIBUTES=service.name=c",
	       "service.name=b|systemd.unit=a.service");
}
