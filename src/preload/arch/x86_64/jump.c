#include "arch/jump.h"

#include "arch/decode.h"

#include <string.h>

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define JMP "\xe9"
#define JMP_THROUGH "\xff\x25"
#define PUSH_FROM "\xff\x35"
#define LEA_R11 "\x4c\x8d\x1d"
#define LOAD_R11 "\x4c\x8b\x1d"
#define CALL_R11 "\x41\xff\xd3"
#define LENGTH(instruction) (sizeof(instruction) - 1)

enum { JUMP_BYTES = 5, THROUGH_BYTES = 6, FUNCTION_ALIGNMENT = 16, INT3 = 0xcc };

/* Half of what 32 bits span, so that the object's data is in reach too. */
const size_t jump_reach = (size_t)1 << 30;

struct writer {
    uint8_t *next;
    bool too_far;
};

static void put(struct writer *writer, const void *bytes, size_t length) {
    memcpy(writer->next, bytes, length);
    writer->next += length;
}

static bool set_distance(uint8_t *field, const uint8_t *instruction_end, uintptr_t target) {
    int64_t distance = (int64_t)(target - (uintptr_t)instruction_end);
    int32_t narrow = (int32_t)distance;
    memcpy(field, &narrow, sizeof narrow);
    return narrow == distance;
}

static void put_relative(struct writer *writer, const char *opcode, uintptr_t target) {
    put(writer, opcode, strlen(opcode));
    writer->too_far |= !set_distance(writer->next, writer->next + 4, target);
    writer->next += 4;
}

static void put_moved(struct writer *writer, const uint8_t *code, const struct instruction *old) {
    if (old->kind == INSTRUCTION_JUMP) {
        put_relative(writer, JMP, old->target);
    } else if (old->kind == INSTRUCTION_BRANCH) {
        const char near_form[] = {0x0f, (char)(0x80 | (code[old->offset_at - 1] & 0x0f)), 0};
        put_relative(writer, near_form, old->target);
    } else {
        uint8_t *field = writer->next + old->offset_at;
        put(writer, code, old->length);
        if (old->kind == INSTRUCTION_RELATIVE)
            writer->too_far |= !set_distance(field, writer->next, old->target);
    }
}

/* A displaced call must return into the function, since the trampoline has no unwind information.
 * A short call at the end of the displaced bytes does that, and keeps calls and returns paired. */
static void put_call_in_place(struct writer *writer, struct jump *jump,
                              const struct instruction *call) {
    size_t at = jump->patch_length - LENGTH(CALL_R11);
    memcpy(jump->patch + at, CALL_R11, LENGTH(CALL_R11));
    put_relative(writer, call->kind == INSTRUCTION_CALL ? LEA_R11 : LOAD_R11, call->target);
    put_relative(writer, JMP, (uintptr_t)jump->site + at);
}

/* Where there is no room for that. The return is mispredicted, and a shadow stack rejects it. */
static void put_call_by_hand(struct writer *writer, const struct jump *jump,
                             const struct instruction *call) {
    bool direct = call->kind == INSTRUCTION_CALL;
    const uint8_t *return_address = jump->site + jump->patch_length;
    uint8_t *literal = writer->next + THROUGH_BYTES + (direct ? JUMP_BYTES : THROUGH_BYTES);
    put_relative(writer, PUSH_FROM, (uintptr_t)literal);
    put_relative(writer, direct ? JMP : JMP_THROUGH, call->target);
    put(writer, (const void *)&return_address, sizeof return_address);
}

/* Whether long no-ops fill the space between a tiny function and the next aligned one. */
static bool is_padded(const uint8_t *function, size_t size) {
    if (!size || (uintptr_t)function % FUNCTION_ALIGNMENT)
        return false;
    for (size_t at = size; at < FUNCTION_ALIGNMENT;) {
        const uint8_t *code = function + at;
        size_t length = instruction_decode(code, FUNCTION_ALIGNMENT - at).length, prefixes = 0;
        while (prefixes < length && (code[prefixes] == 0x66 || code[prefixes] == 0x2e))
            prefixes++;
        bool is_long = length > prefixes + 2 && memcmp(code + prefixes, "\x0f\x1f", 2) == 0;
        bool is_last = at > size && length == prefixes + 1 && code[prefixes] == 0x90;
        if (!is_long && !is_last)
            return false;
        at += length;
    }
    return true;
}

/* Leaves the number of displaced bytes in patch_length. */
static const char *write_trampoline(struct jump *jump, size_t available) {
    struct writer writer = {.next = jump->trampoline};
    put(&writer, ENDBR64, LENGTH(ENDBR64));
    bool r11_is_free = true;
    while (jump->patch_length < JUMP_BYTES) {
        const uint8_t *code = jump->site + jump->patch_length;
        struct instruction old = instruction_decode(code, available - jump->patch_length);
        if (old.kind == INSTRUCTION_BREAKPOINT)
            return JUMP_BREAKPOINT;
        if (old.kind == INSTRUCTION_UNKNOWN)
            return JUMP_UNKNOWN;
        jump->patch_length += old.length;

        if (old.kind != INSTRUCTION_CALL && old.kind != INSTRUCTION_CALL_THROUGH) {
            r11_is_free &= !old.may_use_r11;
            put_moved(&writer, code, &old);
            if (jump->patch_length >= JUMP_BYTES)
                put_relative(&writer, JMP, (uintptr_t)jump->site + jump->patch_length);
        } else if (old.kind == INSTRUCTION_CALL_THROUGH && (code[0] & 0xfe) == 0x64) {
            return JUMP_UNKNOWN; /* The rewritten call would lose its fs or gs. */
        } else if (r11_is_free && jump->patch_length >= JUMP_BYTES + LENGTH(CALL_R11)) {
            put_call_in_place(&writer, jump, &old);
        } else if (code_has_shadow_stack()) {
            return JUMP_SHADOW_STACK;
        } else {
            put_call_by_hand(&writer, jump, &old);
        }
    }
    return writer.too_far ? JUMP_TOO_FAR : NULL;
}

static bool write_jump(struct jump *jump, uintptr_t replacement) {
    const uint8_t *end = jump->site + JUMP_BYTES;
    memcpy(jump->patch, JMP, LENGTH(JMP));
    if (set_distance(jump->patch + LENGTH(JMP), end, replacement))
        return true;
    struct writer writer = {.next = jump->stub};
    uint8_t *literal = jump->stub + sizeof jump->stub - sizeof replacement;
    put_relative(&writer, JMP_THROUGH, (uintptr_t)literal);
    memcpy(literal, &replacement, sizeof replacement);
    return set_distance(jump->patch + LENGTH(JMP), end, (uintptr_t)jump->stub);
}

/* Decoding whole functions would slow start-up. Past a short jump's reach, only four bytes that
 * read as the distance to the first ones can lead there. */
static size_t worth_decoding(const uint8_t *function, size_t size, size_t first_bytes) {
    size_t reach = first_bytes + 128;
    for (size_t end = reach; end <= size; end++) {
        uint32_t distance;
        memcpy(&distance, function + end - sizeof distance, sizeof distance);
        if ((uint32_t)(end + distance) < first_bytes)
            return size;
    }
    return size < reach ? size : reach;
}

const char *jump_prepare(struct jump *jump, uint8_t *function, size_t size, uintptr_t replacement) {
    bool has_pad = size >= LENGTH(ENDBR64) && memcmp(function, ENDBR64, LENGTH(ENDBR64)) == 0;
    size_t kept = has_pad ? LENGTH(ENDBR64) : 0;
    if (size < kept + JUMP_BYTES) {
        if (!is_padded(function, size))
            return JUMP_TOO_SHORT;
        size = FUNCTION_ALIGNMENT;
    }

    memset(jump, INT3, sizeof *jump);
    jump->site = function + kept;
    jump->patch_length = 0;
    const char *refusal = write_trampoline(jump, size - kept);
    if (refusal)
        return refusal;
    size_t changed = kept + jump->patch_length;
    if (instruction_jumps_to_start(function, worth_decoding(function, size, changed), changed))
        return JUMP_LOOP;
    return write_jump(jump, replacement) ? NULL : JUMP_TOO_FAR;
}
