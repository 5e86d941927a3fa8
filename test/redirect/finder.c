/* Prints what symtab.h finds in this program, or in a library.
 * Usage: finder [LIBRARY [COMMAND]]; the shell command runs once the library is loaded. */
#include "attach/symtab.h"
#include "check.h"

#include <dlfcn.h>
#include <errno.h>
#include <unistd.h>

static void print(const char *name, void *address, size_t size, void *base) {
    printf("%s %zu %zu\n", name, (uintptr_t)address - (uintptr_t)base, size);
}

static int next_descriptor(void) {
    int fd = dup(STDOUT_FILENO);
    close(fd);
    return fd;
}

int main(int argc, char **argv) {
    void *address = (void *)print;
    if (argc > 1) {
        struct link_map *map;
        void *library = dlopen(argv[1], RTLD_LAZY);
        REQUIRE(library && dlinfo(library, RTLD_DI_LINKMAP, (void *)&map) == 0);
        address = map->l_ld;
    }
    struct object object;
    REQUIRE(object_containing(address, &object));
    REQUIRE(argc < 3 || system(argv[2]) == 0);
    REQUIRE(chdir("/") == 0);

    printf("%d %d\n", symtab_may_hold_papi(&object), symtab_image_mentions_papi(&object));
    int descriptor = next_descriptor();
    errno = EDOM;
    enum symtab_result result = symtab_visit_papi(&object, print, (void *)object.base);
    REQUIRE(errno == EDOM && next_descriptor() == descriptor);
    puts((const char *[]){"found", "no PAPI", "stripped", "unreadable"}[result]);
    return 0;
}
