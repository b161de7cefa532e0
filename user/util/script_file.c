#include "util/script_file.h"

#include <fcntl.h>
#include <unistd.h>

GString *script_file_read(const char *path, size_t limit)
{
	if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
		return NULL;
	SCOPED_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	char magic[4] = "";
	if (pread(fd, magic, sizeof(magic), 0) < 0 || memcmp(magic, "\177ELF", sizeof(magic)) == 0)
		return NULL;
	return read_to_end(fd, limit);
}

bool script_file_is_python(const GString *text)
{
	return !g_str_has_prefix(text->str, "#!") ||
	       g_strstr_len(text->str, (gssize)strcspn(text->str, "\n"), "python");
}
