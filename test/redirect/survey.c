/* Shows what one CPU's decoder and jump_prepare make of a file, on any host.
 * Usage: survey FILE [shadow-stack], with a function's offset and size on each line of input.
 * Each line of output is "END|REFUSAL|LENGTH,KIND,TARGET ...", where the displaced bytes stop at
 * END, and END and TARGET are offsets in the file. */
#include "arch/decode.h"
#include "arch/jump.h"
#include "check.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

static bool shadow_stack;

bool code_has_shadow_stack(void) {
    return shadow_stack;
}

int main(int argc, char **argv) {
    shadow_stack = argc > 2;
    int fd = open(argv[1], O_RDONLY);
    size_t bytes = (size_t)lseek(fd, 0, SEEK_END), page = (size_t)getpagesize();
    struct jump *jump =
        mmap(NULL, page + bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(fd >= 0 && jump != MAP_FAILED);
    uint8_t *file = (uint8_t *)jump + page;
    REQUIRE(pread(fd, file, bytes, 0) == (ssize_t)bytes);

    for (size_t offset, size; scanf("%zu %zu", &offset, &size) == 2;) {
        const char *refusal = jump_prepare(jump, file + offset, size, (uintptr_t)main);
        printf("%td|%s|", refusal ? 0 : jump->site + jump->patch_length - file,
               refusal ? refusal : "");
        for (size_t at = 0; at < size;) {
            struct instruction next = instruction_decode(file + offset + at, size - at);
            if (!next.length)
                break;
            printf("%u,%d,%ld ", next.length, next.kind,
                   next.target ? (long)(next.target - (uintptr_t)file) : 0);
            at += next.length;
        }
        putchar('\n');
    }
    return 0;
}
