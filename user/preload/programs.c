#include "preload/programs.h"

#include <alloca.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "preload/protocol.h"

#define MAX_INTERPRETERS 5 /* the kernel's limit on a chain of scripts */
/* These bound what we put on a stack that may be small. */
#define MAX_VARIABLES 2048
#define MAX_PRELOAD_BYTES 4096
#define MAX_PATH_BYTES 1024
#define MAX_NAMES_BYTES (4 << 20)
#define LONGEST_NAME 16

/* Programs whose job is to start another. */
static const char *const starters[] = { "sh",      "bash", "dash",   "zsh",     "ksh",    "env",
					"timeout", "nice", "nohup",  "setsid",  "stdbuf", "taskset",
					"chrt",    "time", "ionice", "numactl", "xargs",  "flock",
					"make",    "uv",   "uvx",    "setpriv", NULL };
/* A sanitizer must come first, and these others print what is loaded. */
static const char *const sanitizer_names[] = { "san_init", "san.so", "libclang_rt.", NULL };
static const char *const python_names[] = { "Py_GetVersion", "Py_BytesMain", "libpython3", NULL };
static const char *const unfriendly_preloads[] = { "san.so", "libclang_rt.", "vgpreload",
						   PRELOAD_LIBRARY_NAME, NULL };
static const char *const loader_switches[] = { "LD_TRACE_LOADED_OBJECTS=", "LD_DEBUG=", NULL };

static struct stat own_loader;

void programs_start(void)
{
	const Elf64_Phdr *headers = (const Elf64_Phdr *)getauxval(AT_PHDR);
	uintptr_t bias = 0;
	for (size_t i = 0; i < getauxval(AT_PHNUM); i++) {
		if (headers[i].p_type == PT_PHDR)
			bias = (uintptr_t)headers - headers[i].p_vaddr;
		if (headers[i].p_type == PT_INTERP)
			stat((const char *)(bias + headers[i].p_vaddr), &own_loader);
	}
}

/* The last one counts, as for the loader. Returns NULL if there is none. */
static const char *value_in(char *const *environment, const char *prefix)
{
	const char *value = NULL;
	for (; environment && *environment; environment++)
		if (strncmp(*environment, prefix, strlen(prefix)) == 0)
			value = *environment + strlen(prefix);
	return value;
}

static size_t count_of(char *const *environment)
{
	size_t count = 0;
	while (environment && environment[count])
		count++;
	return count;
}

static bool has_any(const char *text, size_t size, const char *const *names)
{
	for (; *names; names++)
		if (memmem(text, size, *names, strlen(*names)))
			return true;
	return false;
}

static bool environment_allows(char *const *environment)
{
	for (const char *const *name = loader_switches; *name; name++)
		if (value_in(environment, *name))
			return false;
	const char *others = value_in(environment, PRELOAD_VARIABLE);
	return count_of(environment) <= MAX_VARIABLES &&
	       (!others || (strlen(others) <= MAX_PRELOAD_BYTES &&
			    !has_any(others, strlen(others), unfriendly_preloads)));
}

static bool read_at(int fd, void *to, size_t size, uint64_t offset)
{
	return pread(fd, to, size, (off_t)offset) == (ssize_t)size;
}

/* The first segment of that type, or if `address` is not 0 the one that loads it. Zeroed if none.
 */
static Elf64_Phdr find_segment(int fd, const Elf64_Ehdr *file, uint32_t type, uint64_t address)
{
	Elf64_Phdr segment;
	for (size_t i = 0; i < file->e_phnum && read_at(fd, &segment, sizeof(segment),
							file->e_phoff + i * sizeof(segment));
	     i++)
		if (segment.p_type == type &&
		    (!address || address - segment.p_vaddr < segment.p_filesz))
			return segment;
	return (Elf64_Phdr){ 0 };
}

/* That rules out static programs, other architectures, other C libraries and other roots. */
static bool has_our_loader(int fd, const Elf64_Ehdr *file)
{
	char path[256] = "";
	Elf64_Phdr segment = find_segment(fd, file, PT_INTERP, 0);
	struct stat loader;
	return segment.p_filesz < sizeof(path) &&
	       read_at(fd, path, segment.p_filesz, segment.p_offset) && stat(path, &loader) == 0 &&
	       loader.st_dev == own_loader.st_dev && loader.st_ino == own_loader.st_ino;
}

/* Looks among the names of the symbols and libraries that it exports and needs. */
static bool is_wanted(int fd, const Elf64_Ehdr *file, bool is_starter)
{
	Elf64_Phdr dynamic = find_segment(fd, file, PT_DYNAMIC, 0);
	uint64_t address = 0;
	uint64_t size = 0;
	Elf64_Dyn entry;
	for (uint64_t at = 0; at < dynamic.p_filesz && !(address && size) &&
			      read_at(fd, &entry, sizeof(entry), dynamic.p_offset + at);
	     at += sizeof(entry)) {
		address = entry.d_tag == DT_STRTAB ? entry.d_un.d_ptr : address;
		size = entry.d_tag == DT_STRSZ ? entry.d_un.d_val : size;
	}
	Elf64_Phdr segment = find_segment(fd, file, PT_LOAD, address);
	if (!address || !segment.p_type || size > MAX_NAMES_BYTES)
		return false;
	bool wanted = is_starter;
	char names[2048];
	for (uint64_t at = 0; at < size; at += sizeof(names) - LONGEST_NAME) {
		size_t piece = size - at < sizeof(names) ? size - at : sizeof(names);
		if (!read_at(fd, names, piece, segment.p_offset + address - segment.p_vaddr + at) ||
		    has_any(names, piece, sanitizer_names))
			return false;
		wanted = wanted || has_any(names, piece, python_names);
	}
	return wanted;
}

static bool is_starter(const char *path)
{
	const char *slash = strrchr(path, '/');
	for (const char *const *name = starters; *name; name++)
		if (strcmp(slash ? slash + 1 : path, *name) == 0)
			return true;
	return false;
}

static bool is_plain_file(const char *path)
{
	struct stat status;
	return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
	       !(status.st_mode & (S_ISUID | S_ISGID)) &&
	       getxattr(path, "security.capability", NULL, 0) <= 0;
}

static bool file_takes(const char *path, bool leads_to_python)
{
	char script[256]; /* as much as the kernel reads */
	for (int depth = 0; depth <= MAX_INTERPRETERS && is_plain_file(path); depth++) {
		bool starts_others = leads_to_python || is_starter(path);
		int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
		if (fd < 0)
			return false;
		memset(script, 0, sizeof(script));
		Elf64_Ehdr file;
		bool is_script = read(fd, script, sizeof(script) - 1) > 2 && script[0] == '#' &&
				 script[1] == '!';
		memcpy(&file, script, sizeof(file));
		bool takes = memcmp(file.e_ident, ELFMAG, SELFMAG) == 0 &&
			     file.e_ident[EI_CLASS] == ELFCLASS64 && has_our_loader(fd, &file) &&
			     is_wanted(fd, &file, starts_others);
		close(fd);
		if (!is_script)
			return takes;
		char *interpreter = script + 2 + strspn(script + 2, " \t");
		interpreter[strcspn(interpreter, " \t\n")] = '\0';
		path = interpreter;
	}
	return false;
}

/* Finds what execvp() would run. */
static bool search_path(const char *name, char found[MAX_PATH_BYTES])
{
	const char *directories = getenv("PATH");
	for (const char *at = directories ? directories : "/bin:/usr/bin";; at++) {
		size_t length = strcspn(at, ":");
		if (length + strlen(name) + 2 > MAX_PATH_BYTES)
			return false;
		char *end = mempcpy(found, at, length);
		stpcpy(length ? stpcpy(end, "/") : end, name);
		if (access(found, X_OK) == 0)
			return true;
		at += length;
		if (!*at)
			return false;
	}
}

static bool library_can_load(const char *library)
{
	struct statvfs mount;
	/* With two sets of ids, the loader would take the program for a setuid one. */
	return getuid() == geteuid() && getgid() == getegid() && access(library, R_OK) == 0 &&
	       statvfs(library, &mount) == 0 && !(mount.f_flag & ST_NOEXEC);
}

bool program_takes(const char *library, struct program program, char *const *environment)
{
	char found[MAX_PATH_BYTES];
	const char *path = program.name;
	if (program.searches_path && !strchr(path, '/'))
		path = search_path(path, found) ? found : NULL;
	return path && (path[0] == '/' || !program.must_be_absolute) &&
	       file_takes(path, program.leads_to_python) && environment_allows(environment) &&
	       library_can_load(library);
}

int program_run_with(const char *library, char *const *environment,
		     int (*run)(const void *context, char *const *environment), const void *context)
{
	const char *others = value_in(environment, PRELOAD_VARIABLE);
	others = others ? others : "";
	char *variable = alloca(sizeof(PRELOAD_VARIABLE) + strlen(library) + 1 + strlen(others));
	stpcpy(stpcpy(stpcpy(stpcpy(variable, PRELOAD_VARIABLE), library), ":"), others);

	size_t count = count_of(environment);
	char **longer = alloca((count + 2) * sizeof(*longer));
	for (size_t i = 0; i < count; i++)
		longer[i] = environment[i];
	longer[count] = variable;
	longer[count + 1] = NULL;
	return run(context, longer);
}
