/* Embeds Python twice over: it starts one interpreter, finalises it, and runs a script in the next.
 */
#include <stdio.h>
#include <unistd.h>

void Py_Initialize(void);
int Py_FinalizeEx(void);
int PyRun_SimpleStringFlags(const char *code, void *flags);

int main(int argc, char **argv)
{
	Py_Initialize();
	PyRun_SimpleStringFlags("import time; kept = bytes(2**25); time.sleep(0.1)", NULL);
	Py_FinalizeEx();
	usleep(100000);

	char code[4096];
	snprintf(code, sizeof(code),
		 "import os, runpy, sys; path = '%s'; sys.path.insert(0, os.path.dirname(path)); "
		 "kept = runpy.run_path(path)",
		 argv[argc - 1]);
	Py_Initialize();
	return PyRun_SimpleStringFlags(code, NULL) || Py_FinalizeEx();
}
