/* Runs a program with that system call denied, as some containers do. */
#include "deny.h"

#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc < 2) {
        fputs("usage: without-membarrier PROGRAM [ARGUMENT]...\n", stderr);
        return 2;
    }
    if (deny_system_call(SYS_membarrier))
        execvp(argv[1], argv + 1);
    perror("without-membarrier");
    return 1;
}
