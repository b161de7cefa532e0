#include "util/packets.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/un.h>
#include <unistd.h>

union attachment {
	struct cmsghdr header;
	char room[CMSG_SPACE(MAX_PACKET_FDS * sizeof(int))];
};

static socklen_t address_of(const char *name, struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	char *start = address->sun_path + (name[0] != '/');
	g_strlcpy(start, name, sizeof(address->sun_path) - 1);
	return (socklen_t)(start + strlen(start) - (char *)address);
}

int packets_socket(void)
{
	return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
}

int packets_listen(int fd, const char *name)
{
	struct sockaddr_un address;
	socklen_t size = address_of(name, &address);
	if (fd >= 0 && (bind(fd, (struct sockaddr *)&address, size) != 0 ||
			listen(fd, SOMAXCONN) != 0 || fcntl(fd, F_SETFL, O_NONBLOCK) != 0))
		close_fd(&fd);
	return fd;
}

int packets_connect(const char *name)
{
	struct sockaddr_un address;
	socklen_t size = address_of(name, &address);
	int fd = packets_socket();
	if (fd >= 0 && connect(fd, (struct sockaddr *)&address, size) != 0)
		close_fd(&fd);
	return fd;
}

struct ucred packets_peer(int fd)
{
	struct ucred peer = { .uid = (uid_t)-1 };
	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	return peer;
}

bool packet_send(int fd, const void *data, size_t size, const int *fds, unsigned fd_count)
{
	union attachment attachment = { 0 };
	struct iovec contents = { (void *)data, size };
	struct msghdr message = { .msg_iov = &contents, .msg_iovlen = 1 };
	if (fd_count) {
		attachment.header.cmsg_level = SOL_SOCKET;
		attachment.header.cmsg_type = SCM_RIGHTS;
		attachment.header.cmsg_len = CMSG_LEN(fd_count * sizeof(int));
		memcpy(attachment.room + CMSG_LEN(0), fds, fd_count * sizeof(int));
		message.msg_control = &attachment;
		message.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
	}
	return sendmsg(fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == (ssize_t)size;
}

ssize_t packet_receive(int fd, void *data, size_t size, int *fds, unsigned fd_count)
{
	union attachment attachment = { 0 };
	struct iovec contents = { data, size };
	/* With room for just so many, the kernel closes any more that were sent. */
	struct msghdr message = { .msg_iov = &contents,
				  .msg_iovlen = 1,
				  .msg_control = &attachment,
				  .msg_controllen = CMSG_LEN(fd_count * sizeof(int)) };
	ssize_t got = TEMP_FAILURE_RETRY(recvmsg(fd, &message, MSG_CMSG_CLOEXEC));
	for (unsigned i = 0; i < fd_count; i++)
		fds[i] = -1;
	if (got >= 0 && fd_count && attachment.header.cmsg_type == SCM_RIGHTS)
		memcpy(fds, attachment.room + CMSG_LEN(0),
		       attachment.header.cmsg_len - CMSG_LEN(0));
	return got;
}
