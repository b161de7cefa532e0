/* A program that embeds Python. With LIBRARY defined it loads the interpreter only after a while.
 */
#include <dlfcn.h>
#include <unistd.h>

int Py_BytesMain(int argc, char **argv);

int main(int argc, char **argv)
{
#ifdef LIBRARY
	usleep(300000);
	void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_GLOBAL);
	return ((__typeof__(&Py_BytesMain))dlsym(library, "Py_BytesMain"))(argc, argv);
#else
	return Py_BytesMain(argc, argv);
#endif
}
