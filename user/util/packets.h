/* Messages between processes of this host, with descriptors attached. */
#ifndef SCALENE_UTIL_PACKETS_H
#define SCALENE_UTIL_PACKETS_H

#include <sys/socket.h>

#include "util/util.h"

#define MAX_PACKET_FDS 3

/*
 * A name that does not begin with / is abstract: it leaves no file, and goes with the process.
 * These return -1 and errno.
 */
int packets_socket(void);
/* Takes over the socket, which may have been made in another network namespace. */
int packets_listen(int fd, const char *name);
int packets_connect(const char *name);

/* Who connected or listened, as the kernel saw it. The uid is -1 if that is not known. */
struct ucred packets_peer(int fd);

/* Never blocks. */
bool packet_send(int fd, const void *data, size_t size, const int *fds, unsigned fd_count);
/* Returns the size, 0 at the end or -1. Each of `fds` for which none came is set to -1. */
ssize_t packet_receive(int fd, void *data, size_t size, int *fds, unsigned fd_count);

#endif
