// native_test.c builds this without frame pointers, and strips it.
#include <alloca.h>

#ifndef RUST_NAME
#define RUST_NAME "_ZN5crate5parse17h0123456789abcdefE"
#endif

typedef void (*callback)(void);
static volatile int calls;
#define KEEP __attribute__((noipa))

extern "C" KEEP void neighbour(void)
{
	calls++;
}

static KEEP void hidden(callback report)
{
	char *volatile room = (char *)alloca(100 + calls);
	room[0] = 0;
	report();
	calls++;
}

namespace shapes
{
template <typename T> KEEP void draw(callback report, T depth)
{
	if (depth)
		draw(report, depth - 1);
	else
		hidden(report);
	calls++;
}
} // namespace shapes

KEEP void from_rust(callback report, int depth) __asm__(RUST_NAME);
void from_rust(callback report, int depth)
{
	shapes::draw(report, depth);
	calls++;
}

extern "C" KEEP void enter(callback report, int depth)
{
	from_rust(report, depth);
	calls++;
}
