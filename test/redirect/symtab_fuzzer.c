/* Any bytes as the file of a loaded object. $IMAGE names a library whose code segment starts at 0,
 * so that its file can stand for the loaded image, where the sanitizer watches it. */
#include "attach/symtab.h"
#include "check.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static struct object object;
static int fd;

static void check_symbol(const char *name, void *address, size_t size, void *visits) {
    REQUIRE(strlen(name) && strchr("Pp_r", name[0]));
    REQUIRE((uintptr_t)address >= object.start && (uintptr_t)address <= object.end);
    REQUIRE(size <= object.end - (uintptr_t)address);
    ++*(size_t *)visits;
}

static enum symtab_result read_as_file(const void *data, size_t size) {
    size_t visits = 0;
    REQUIRE(pwrite(fd, data, size, 0) == (ssize_t)size && ftruncate(fd, (off_t)size) == 0);
    enum symtab_result result = symtab_visit_papi(&object, check_symbol, &visits);
    REQUIRE((result == SYMTAB_FOUND) == (visits != 0));
    return result;
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    static char path[32];
    static _Alignas(8) uint8_t bytes[8192];
    const char *name = getenv("IMAGE");
    FILE *file = name ? fopen(name, "r") : NULL;
    REQUIRE(file);
    size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    fd = memfd_create("object", 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);

    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)bytes;
    size_t loaded = ((const ElfW(Phdr) *)(bytes + header->e_phoff))->p_filesz;
    uintptr_t base = (uintptr_t)memcpy(malloc(loaded), bytes, loaded);
    object = (struct object){.path = path, .base = base, .start = base, .end = base + loaded};
    object.headers = (const ElfW(Phdr) *)(base + header->e_phoff);
    object.header_count = header->e_phnum;

    /* Every cut, and extreme values in every byte, which a short run would not all reach. */
    REQUIRE(read_as_file(bytes, size) == SYMTAB_FOUND);
    for (size_t at = 0; at < size; at++) {
        uint8_t old = bytes[at];
        REQUIRE(read_as_file(bytes, at) == SYMTAB_UNREADABLE);
        for (size_t i = 0; i < 3; i++) {
            bytes[at] = (uint8_t[]){0, 0x7f, 0xff}[i];
            read_as_file(bytes, size);
        }
        bytes[at] = old;
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    read_as_file(data, size);
    return 0;
}
