#include <math.h>

volatile double sink;

void both(int n)
{
#pragma omp parallel num_threads(2)
	{
		double sum = 0;
		for (int i = 0; i < n; i++)
			sum += sin(i);
		sink = sum;
	}
}
