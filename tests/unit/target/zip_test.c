#include <criterion/criterion.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "target/files/zip.h"

#define TEXT "pass\npass\npass\npass\n"

static GBytes *made_by_python(void)
{
	const char *script =
		"import base64, io, zipfile\n"
		"file = io.BytesIO()\n"
		"with zipfile.ZipFile(file, 'w') as archive:\n"
		"    archive.writestr('stored.py', 'pass\\n' * 4)\n"
		"    archive.writestr('in/packed.py', 'pass\\n' * 4, zipfile.ZIP_DEFLATED)\n"
		"    archive.comment = b'a comment'\n"
		"print(base64.b64encode(b'#!python\\n' + file.getvalue()).decode())";
	char *command[] = { "python3", "-c", (char *)script, NULL };
	g_autofree char *printed = NULL;
	cr_assert(g_spawn_sync(NULL, command, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &printed, NULL,
			       NULL, NULL));
	size_t size = 0;
	guchar *bytes = g_base64_decode(printed, &size);
	return g_bytes_new_take(bytes, size);
}

static int extract(const void *archive, size_t size, const char *name, char text[64])
{
	SCOPED_FD int fd = memfd_create("archive", 0);
	SCOPED_FD int to = memfd_create("member", 0);
	cr_assert_eq(write(fd, archive, size), (ssize_t)size);
	struct zip_member member;
	int failure = zip_find(fd, size, name, &member);
	if (!failure)
		failure = member.size > 1 << 20 ? EFBIG : zip_extract(fd, &member, to);
	text[MAX(pread(to, text, 63, 0), 0)] = '\0';
	return failure;
}

Test(zip, members_come_out_whole_and_damage_is_survived)
{
	size_t size = 0;
	g_autofree guchar *archive = g_bytes_unref_to_data(made_by_python(), &size);
	const char *const names[] = { "stored.py", "in/packed.py" };
	char text[64];
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		cr_expect_eq(extract(archive, size, names[i], text), 0);
		cr_expect_str_eq(text, TEXT);
		for (size_t at = 0; at < size; at++) {
			archive[at] ^= 0xff;
			cr_expect(!extract(archive, size, names[i], text) || !text[0]);
			archive[at] ^= 0xff;
			cr_expect(extract(archive, at, names[i], text) || strcmp(text, TEXT) == 0);
		}
	}
	cr_expect_eq(extract(archive, size, "packed.py", text), ENOENT);
	cr_expect_eq(extract(TEXT, strlen(TEXT), "packed.py", text), ENOTDIR);
}
