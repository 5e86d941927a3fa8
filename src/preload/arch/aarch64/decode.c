#include "arch/decode.h"

#include <string.h>

/* The first match decides. `bits` and `shift` place a branch's distance, in instructions. */
static const struct encoding {
    uint32_t mask, value;
    uint8_t kind, bits, shift;
} encodings[] = {
    {0x3b000000, 0x18000000, INSTRUCTION_UNKNOWN, 0, 0},    /* ldr of a literal */
    {0x0a000000, 0x08000000, INSTRUCTION_PLAIN, 0, 0},      /* other loads and stores */
    {0x1f000000, 0x10000000, INSTRUCTION_RELATIVE, 0, 0},   /* adr, adrp */
    {0xff800000, 0xf3800000, INSTRUCTION_UNKNOWN, 0, 0},    /* autiasppc, which uses the pc */
    {0xffff0000, 0xdac10000, INSTRUCTION_UNKNOWN, 0, 0},    /* paciasppc and its kin */
    {0x1c000000, 0x10000000, INSTRUCTION_PLAIN, 0, 0},      /* arithmetic with an immediate */
    {0x0a000000, 0x0a000000, INSTRUCTION_PLAIN, 0, 0},      /* on registers, and on vectors */
    {0xfc000000, 0x14000000, INSTRUCTION_JUMP, 26, 0},      /* b */
    {0xfc000000, 0x94000000, INSTRUCTION_CALL, 26, 0},      /* bl */
    {0xff000010, 0x54000000, INSTRUCTION_BRANCH, 19, 5},    /* b.cond */
    {0x7e000000, 0x34000000, INSTRUCTION_BRANCH, 19, 5},    /* cbz, cbnz */
    {0x7e000000, 0x36000000, INSTRUCTION_BRANCH, 14, 5},    /* tbz, tbnz */
    {0xffbffc1f, 0xd61f0000, INSTRUCTION_PLAIN, 0, 0},      /* br, ret */
    {0xfff00000, 0xd5300000, INSTRUCTION_PLAIN, 0, 0},      /* mrs */
    {0xffffffff, 0xd503201f, INSTRUCTION_PLAIN, 0, 0},      /* nop */
    {0xffffffbf, 0xd503233f, INSTRUCTION_PLAIN, 0, 0},      /* paciasp, pacibsp */
    {0xfffff09f, 0xd503309f, INSTRUCTION_PLAIN, 0, 0},      /* dsb, dmb, isb */
    {0xffe0001f, 0xd4200000, INSTRUCTION_BREAKPOINT, 0, 0}, /* brk */
    {0, 0, INSTRUCTION_UNKNOWN, 0, 0},
};

static uintptr_t signed_field(uint32_t word, unsigned bits, unsigned shift) {
    uintptr_t sign = (uintptr_t)1 << (bits - 1);
    return ((word >> shift & (2 * sign - 1)) ^ sign) - sign;
}

struct instruction instruction_decode(const uint8_t *code, size_t available) {
    uint32_t word;
    if (available < sizeof word)
        return (struct instruction){.kind = INSTRUCTION_UNKNOWN};
    memcpy(&word, code, sizeof word);
    const struct encoding *encoding = encodings;
    while ((word & encoding->mask) != encoding->value)
        encoding++;

    struct instruction result = {.kind = encoding->kind, .length = sizeof word};
    uintptr_t address = (uintptr_t)code;
    if (encoding->bits) {
        result.target = address + 4 * signed_field(word, encoding->bits, encoding->shift);
    } else if (result.kind == INSTRUCTION_RELATIVE) {
        uintptr_t distance = signed_field(word, 19, 5) << 2 | (word >> 29 & 3);
        result.target = word >> 31 ? ((address >> 12) + distance) << 12 : address + distance;
    }
    return result;
}
