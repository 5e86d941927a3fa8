#include "arch/jump.h"

#include "arch/decode.h"

#include <string.h>

#define B 0x14000000U
#define ADRP 0x90000000U
#define ADD 0x91000000U
#define BTI_C 0xd503245fU
#define LDR_X16 0x58000010U
#define BR_X16 0xd61f0200U
#define IS_BTI(word) (((word) & ~0xc0U) == 0xd503241fU)
#define IS_PACSP(word) (((word) & ~0x40U) == 0xd503233fU)
#define AUTSP_FOR(pacsp) ((pacsp) | 0x80U)

enum { WORD = 4 };

/* A little under what `b` spans, so that a displaced branch's target is in reach too. */
const size_t jump_reach = (size_t)124 << 20;

struct writer {
    uint8_t *next;
    bool too_far;
};

static uint32_t word_at(const uint8_t *code) {
    uint32_t word;
    memcpy(&word, code, sizeof word);
    return word;
}

static void put(struct writer *writer, uint32_t word) {
    memcpy(writer->next, &word, sizeof word);
    writer->next += sizeof word;
}

static bool fits(uintptr_t distance, unsigned bits) {
    return (distance + ((uintptr_t)1 << (bits - 1))) >> bits == 0;
}

static bool reaches(const uint8_t *from, uintptr_t target) {
    return fits(target - (uintptr_t)from, 28);
}

static uint32_t branch(const uint8_t *from, uintptr_t target) {
    return B | ((target - (uintptr_t)from) / WORD & 0x03ffffff);
}

/* Always direct: under BTI, an indirect branch cannot land inside a function. */
static void put_branch(struct writer *writer, uintptr_t target) {
    writer->too_far |= !reaches(writer->next, target);
    put(writer, branch(writer->next, target));
}

static void put_address(struct writer *writer, uint32_t destination, uintptr_t target) {
    uintptr_t pages = (target >> 12) - ((uintptr_t)writer->next >> 12);
    writer->too_far |= !fits(pages, 21);
    put(writer, ADRP | (pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5 | destination);
    if (target & 0xfff)
        put(writer, ADD | (target & 0xfff) << 10 | destination << 5 | destination);
}

static const char *write_trampoline(struct jump *jump, uint32_t signing) {
    struct writer writer = {.next = jump->trampoline};
    struct instruction old = instruction_decode(jump->site, WORD);
    uint32_t word = word_at(jump->site);
    uintptr_t rest = (uintptr_t)jump->site + WORD;

    put(&writer, signing ? signing : BTI_C);
    switch (old.kind) {
    case INSTRUCTION_PLAIN:
        put(&writer, word);
        break;
    case INSTRUCTION_RELATIVE:
        if ((word & 31) == 31)
            return JUMP_UNKNOWN; /* To `add`, the zero register is the stack pointer. */
        put_address(&writer, word & 31, old.target);
        break;
    case INSTRUCTION_JUMP:
        rest = old.target;
        break;
    case INSTRUCTION_BRANCH: {
        /* The same test, to skip one instruction. */
        uint32_t distance_bits = (word & 0x7e000000) == 0x36000000 ? 0x3fff : 0x7ffff;
        put(&writer, (word & ~(distance_bits << 5)) | 2 << 5);
        put_branch(&writer, rest);
        rest = old.target;
        break;
    }
    case INSTRUCTION_BREAKPOINT:
        return JUMP_BREAKPOINT;
    default:
        return JUMP_UNKNOWN; /* No function calls another before it has saved x30. */
    }
    put_branch(&writer, rest);
    return writer.too_far ? JUMP_TOO_FAR : NULL;
}

/* x16 is the linker's to use between a call and its function, and `bti c` accepts it. */
static void write_stub(struct jump *jump, uint32_t signing, uintptr_t replacement) {
    struct writer writer = {.next = jump->stub};
    if (signing)
        put(&writer, AUTSP_FOR(signing));
    if (reaches(writer.next, replacement)) {
        put_branch(&writer, replacement);
        return;
    }
    uint8_t *literal = jump->trampoline + sizeof jump->trampoline - sizeof replacement;
    memcpy(literal, &replacement, sizeof replacement);
    put(&writer, LDR_X16 | ((uint32_t)((literal - writer.next) / WORD) & 0x7ffff) << 5);
    put(&writer, BR_X16);
}

/* Decoding whole functions would slow start-up. Every branch has one group of opcodes, and the low
 * 14 bits of its distance in one of two places. */
static bool is_worth_decoding(const uint8_t *function, size_t size, size_t first_bytes) {
    for (size_t at = 0; at + WORD <= size; at += WORD) {
        uint32_t word = word_at(function + at);
        if ((word & 0x1c000000) == 0x14000000 &&
            ((uint16_t)(at + word * WORD) < first_bytes ||
             (uint16_t)(at + (word >> 5) * WORD) < first_bytes))
            return true;
    }
    return false;
}

/* A leading paciasp stays, and the stub undoes it. It is the function's landing pad, and the unwind
 * tables say that x30 is signed after it. */
const char *jump_prepare(struct jump *jump, uint8_t *function, size_t size, uintptr_t replacement) {
    if (size < WORD)
        return JUMP_TOO_SHORT;
    uint32_t first = word_at(function), signing = IS_PACSP(first) ? first : 0;
    size_t kept = signing || IS_BTI(first) ? WORD : 0;
    if (size < kept + WORD)
        return JUMP_TOO_SHORT;

    *jump = (struct jump){.site = function + kept, .patch_length = WORD};
    const char *refusal = write_trampoline(jump, signing);
    if (refusal)
        return refusal;
    if (is_worth_decoding(function, size, kept + WORD) &&
        instruction_jumps_to_start(function, size, kept + WORD))
        return JUMP_LOOP;

    uintptr_t target = replacement;
    if (signing || !reaches(jump->site, target)) {
        write_stub(jump, signing, replacement);
        target = (uintptr_t)jump->stub;
    }
    put(&(struct writer){.next = jump->patch}, branch(jump->site, target));
    return reaches(jump->site, target) ? NULL : JUMP_TOO_FAR;
}
