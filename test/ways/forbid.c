/* forbid PROGRAM [ARGUMENT...]: runs a program that may not change its code. */
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { SET_MDWE = 65, REFUSE_EXEC_GAIN = 1, UNSUPPORTED = 77 };

int main(int argc, char **argv) {
    if (argc < 2)
        return 2;
    if (prctl(SET_MDWE, REFUSE_EXEC_GAIN, 0, 0, 0) != 0)
        return UNSUPPORTED;
    execvp(argv[1], argv + 1);
    perror(argv[1]);
    return 1;
}
