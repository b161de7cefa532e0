/* A library that does its work on threads of its own, as BLAS does. */
#include <pthread.h>
#include <time.h>

static double thread_seconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void *spin(void *unused)
{
	for (double start = thread_seconds(); thread_seconds() - start < 0.3;)
		for (volatile int i = 0; i < 100000; i++)
			;
	return unused;
}

/* Takes 0.3 s of CPU time on each of two workers, and on the caller too if it helps. */
void work(int caller_helps)
{
	pthread_t workers[2];
	for (int i = 0; i < 2; i++)
		pthread_create(&workers[i], NULL, spin, NULL);
	if (caller_helps)
		spin(NULL);
	for (int i = 0; i < 2; i++)
		pthread_join(workers[i], NULL);
}
