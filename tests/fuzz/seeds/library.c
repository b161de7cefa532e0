/* Built into seeds for the ELF target: just enough to pass for an interpreter and a C library. */
const unsigned long Py_Version = 0x030b02f0;
char _PyRuntime[16] = "xdebugpy", PyCode_Type[8];
volatile int state;

int mangled(void) __asm__("_ZN6shapes4drawIJiPFvvEEE5innerIS2_E3runEDpT_");
int mangled(void)
{
	return state;
}

int from_rust(void) __asm__("_RNvMs_NtCs1234_5crate6moduleINtB4_4TypelE3run");
int from_rust(void)
{
	return mangled() + 1;
}

static void *copy(void *to, const void *from, unsigned long size)
{
	return size > 64 ? (char *)to + from_rust() : to;
}

static void *choose_copy(void)
{
	return copy;
}

void *memcpy(void *to, const void *from, unsigned long size) __attribute__((ifunc("choose_copy")));
static void *own_copy(void *to, const void *from, unsigned long size)
	__attribute__((ifunc("choose_copy")));

void *malloc(unsigned long size)
{
	_Alignas(64) char aligned[64];
	return own_copy(__builtin_alloca(size), aligned, size);
}

int _PyEval_EvalFrameDefault(void)
{
	__asm__ volatile("1: nop\n"
			 ".pushsection .note.stapsdt, \"\", \"note\"\n"
			 ".long 8, 3f - 2f, 3\n.asciz \"stapsdt\"\n"
			 "2: .quad 1b, 0, 0\n.asciz \"python\", \"gc__start\", \"8@%rax\"\n"
			 "3: .balign 4\n.popsection");
	return state ? from_rust() : 0;
}
