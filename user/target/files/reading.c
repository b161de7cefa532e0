#include "target/files/reading.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "target/files/zip.h"
#include "target/identity.h"

#define ZFS_MAGIC 0x2fc12fc1
/* A copy of a larger ELF file leaves out debug data, and code and constants past this size. */
#define WHOLE_COPY_BYTES (64U << 20)
#define SMALL_SECTION_BYTES (1U << 20)
#define MAX_COPY_BYTES (1U << 30)

static int64_t volume_type(int fd)
{
	struct statfs volume;
	return fstatfs(fd, &volume) == 0 ? (uint32_t)volume.f_type : 0;
}

/* Whether the kernel serves it without asking a server or another process. */
static bool is_local(int64_t type)
{
	static const uint32_t types[] = {
		EXT4_SUPER_MAGIC,     XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
		F2FS_SUPER_MAGIC,     ZFS_MAGIC,       TMPFS_MAGIC,
		RAMFS_MAGIC,          SQUASHFS_MAGIC,  EROFS_SUPER_MAGIC_V1,
		OVERLAYFS_SUPER_MAGIC
	};
	for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
		if (type == types[i])
			return true;
	return false;
}

/* Files in /proc and /sys look regular, but /proc/self would be us and reads can block. */
static bool is_made_up(int64_t type)
{
	return type == PROC_SUPER_MAGIC || type == SYSFS_MAGIC || type == TRACEFS_MAGIC ||
	       type == DEBUGFS_MAGIC;
}

static int open_in_root(int root_fd, const char *path, uint64_t flags, struct statx *status)
{
	struct open_how how = { .flags = flags | O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	int fd = -1;
	/* A rename or a mount anywhere on the host makes the kernel give up on a "..". */
	for (int tries = 0; tries < 100; tries++) {
		fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
		if (fd >= 0 || errno != EAGAIN)
			break;
	}
	if (fd >= 0 && statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
			     STATX_TYPE | STATX_CTIME | STATX_MNT_ID, status) != 0)
		close_fd(&fd);
	return fd;
}

/* Goes down the path a name at a time, as far as directories lead. Returns O_PATH, or -1. */
static int walk(int root_fd, const char *path, struct reading_answer *answer,
		volatile unsigned *suspect)
{
	char part[PATH_MAX];
	uint64_t mount = 0;
	bool is_remote = false;
	for (unsigned end = 0;;) {
		end += strspn(path + end, "/");
		end += strcspn(path + end, "/");
		g_strlcpy(part, path, end + 1);
		if (!is_remote)
			*suspect = end;
		struct statx status;
		int fd = open_in_root(root_fd, part, O_NOFOLLOW, &status);
		if (fd >= 0 && S_ISLNK(status.stx_mode)) {
			int64_t made_ns = (int64_t)((uint64_t)status.stx_ctime.tv_sec * NS_PER_SEC +
						    status.stx_ctime.tv_nsec);
			answer->relinked_epoch_ns = MAX(answer->relinked_epoch_ns, made_ns);
			close_fd(&fd);
			fd = open_in_root(root_fd, part, 0, &status);
		}
		if (fd < 0)
			return -1;
		if (status.stx_mnt_id != mount) {
			mount = status.stx_mnt_id;
			*suspect = end;
			is_remote = !is_local(volume_type(fd));
		}
		if (!path[end] || !S_ISDIR(status.stx_mode)) {
			answer->member_at = path[end] ? end : 0;
			return fd;
		}
		close_fd(&fd);
	}
}

/* These return an errno, or 0. A file that has shrunk leaves the copy short. */
static int copy_span(int from, int to, struct span span)
{
	static char buffer[1 << 17];
	for (uint64_t at = span.start; at < span.end;) {
		ssize_t got = pread(from, buffer, MIN(sizeof(buffer), span.end - at), (off_t)at);
		if (got <= 0)
			return got ? errno : 0;
		if (pwrite(to, buffer, (size_t)got, (off_t)at) != got)
			return ENOSPC;
		at += (uint64_t)got;
	}
	return 0;
}

static bool is_bulk(const Elf64_Shdr *section)
{
	return section->sh_type == SHT_PROGBITS &&
	       section->sh_size >
		       (section->sh_flags & SHF_ALLOC ? WHOLE_COPY_BYTES : SMALL_SECTION_BYTES);
}

static int copy_elf(int from, int to, uint64_t size)
{
	Elf64_Ehdr header;
	if (pread(from, &header, sizeof(header), 0) != sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return ENOEXEC;
	uint64_t at = 0;
	uint64_t copied = 0;
	for (unsigned i = 0; size > WHOLE_COPY_BYTES && i < header.e_shnum; i++) {
		Elf64_Shdr section;
		if (pread(from, &section, sizeof(section),
			  (off_t)(header.e_shoff + i * sizeof(section))) != sizeof(section))
			return ENOEXEC;
		if (!is_bulk(&section) || section.sh_offset < at || section.sh_offset > size)
			continue;
		copied += section.sh_offset - at;
		int failure = copied > MAX_COPY_BYTES
				      ? EFBIG
				      : copy_span(from, to, (struct span){ at, section.sh_offset });
		if (failure)
			return failure;
		at = section.sh_offset + MIN(section.sh_size, size - section.sh_offset);
	}
	return copied + size - at > MAX_COPY_BYTES ? EFBIG
						   : copy_span(from, to, (struct span){ at, size });
}

static int copy_contents(const struct reading_request *request, int fd, int copy,
			 struct reading_answer *answer)
{
	uint64_t size = (uint64_t)answer->status.st_size;
	if (request->kind == READING_ELF)
		return answer->member_at ? ENOTDIR : copy_elf(fd, copy, size);
	struct zip_member member = { 0 };
	if (answer->member_at) {
		int failure = zip_find(fd, size, request->path + answer->member_at + 1, &member);
		if (failure)
			return failure;
		size = member.size;
		answer->status.st_size = (off_t)size;
	}
	if (request->kind == READING_STATUS)
		return 0;
	if (size > MAX_SOURCE_BYTES)
		return EFBIG;
	return answer->member_at ? zip_extract(fd, &member, copy)
				 : copy_span(fd, copy, (struct span){ 0, size });
}

static int look(const struct reading_request *request, int root_fd, int fds[READING_FDS],
		struct reading_answer *answer, volatile unsigned *suspect)
{
	/* Look before opening: to open a device or a FIFO can block or have side effects. */
	int handle = request->root ? walk(root_fd, request->path, answer, suspect)
				   : open(request->path, O_PATH | O_CLOEXEC);
	fds[READING_HANDLE] = handle;
	if (handle < 0 || fstat(handle, &answer->status) != 0)
		return errno;
	int64_t type = volume_type(handle);
	if (!S_ISREG(answer->status.st_mode) || !type || is_made_up(type))
		return answer->member_at ? ENOTDIR : EINVAL;
	if (!request->root && request->kind == READING_STATUS)
		return 0;

	/* Without O_NONBLOCK, a lease on the file would hold us up. */
	char link[32];
	snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
	SCOPED_FD int fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0)
		return errno;
	if (request->kind == READING_ELF && is_local(type) && !answer->member_at) {
		fds[READING_CONTENTS] = fcntl(fd, F_DUPFD_CLOEXEC, 0);
		return fds[READING_CONTENTS] < 0 ? errno : 0;
	}
	answer->is_copy = request->kind != READING_STATUS;
	if (answer->is_copy && (fds[READING_CONTENTS] = memfd_create("copy", MFD_CLOEXEC)) < 0)
		return errno;
	return copy_contents(request, fd, fds[READING_CONTENTS], answer);
}

struct reading_answer reading_perform(const struct reading_request *request, int root_fd,
				      int fds[READING_FDS], volatile unsigned *suspect)
{
	GArray groups = { (char *)request->groups, request->group_count };
	struct identity user = { .uid = request->uid,
				 .gid = request->gid,
				 .groups = &groups,
				 .capabilities = request->capabilities };
	struct reading_answer answer = { .failure = EACCES };
	struct own_rights rights;
	if (identity_borrow(request->root ? &user : NULL, &rights)) {
		answer.failure = look(request, root_fd, fds, &answer, suspect);
		identity_give_back(&rights);
	}
	return answer;
}
