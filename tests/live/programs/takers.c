/* A library that takes memory in ways that no Python frame, or no call to malloc, shows. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MB (1 << 20)

void *volatile last_block;

static void *take(void *megabytes)
{
	for (int taken = 0; taken < *(int *)megabytes; taken += 2) {
		usleep(5000);
		last_block = memset(malloc(2 * MB), 1, 2 * MB);
	}
	usleep(5000);
	return NULL;
}

/* Each of two threads of its own keeps this much. */
void take_on_workers(int megabytes)
{
	pthread_t workers[2];
	for (int i = 0; i < 2; i++)
		pthread_create(&workers[i], NULL, take, &megabytes);
	for (int i = 0; i < 2; i++)
		pthread_join(workers[i], NULL);
}

void take_from_pool(int megabytes)
{
	void *pool = mmap(NULL, 1024 * MB, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	memset(pool, 1, (size_t)megabytes * MB);
}

/* Nearly all of its time is in malloc and free. */
void churn(int rounds)
{
	for (int round = 0; round < rounds; round++) {
		void *blocks[16];
		for (int i = 0; i < 16; i++)
			blocks[i] = last_block = malloc(2000 + 16 * (size_t)i);
		for (int i = 0; i < 16; i++)
			free(blocks[i * 7 % 16]);
	}
}
