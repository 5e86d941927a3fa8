/* Any bytes as a function, for one CPU's decoder and jump_prepare. */
#include "arch/decode.h"
#include "arch/jump.h"
#include "check.h"

#include <string.h>

static bool shadow_stack;

bool code_has_shadow_stack(void) {
    return shadow_stack;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct jump jump;
    static _Alignas(16) uint8_t code[64];
    struct instruction first = instruction_decode(data, size);
    REQUIRE(first.length <= size && first.offset_at <= first.length);
    REQUIRE(first.length || first.kind <= INSTRUCTION_BREAKPOINT);
    if (size < 2 || size > sizeof code)
        return 0;

    /* At the end of the array, where the sanitizer sees a read that goes too far. */
    uint8_t options = data[--size], *end = code + sizeof code, *function = end - size;
    memcpy(function, data, size);
    shadow_stack = options & 1;
    uintptr_t replacement = (uintptr_t)code + (options & 2 ? (uintptr_t)1 << 40 : 4096);
    size_t declared = size - (options >> 2) % size;
    if (!jump_prepare(&jump, function, declared, replacement)) {
        REQUIRE(jump.site == function || jump.site == function + 4);
        REQUIRE(jump.patch_length >= 4 && jump.patch_length <= sizeof jump.patch);
        REQUIRE(jump.site + jump.patch_length <= end);
        size_t changed = (size_t)(jump.site + jump.patch_length - function);
        REQUIRE(!instruction_jumps_to_start(function, declared, changed));
    }
    REQUIRE(memcmp(function, data, size) == 0);
    return 0;
}
