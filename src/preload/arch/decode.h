/* As much about a machine instruction as it takes to move it. Each CPU's decode.c is portable C, so
 * that any host can check it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum instruction_kind {
    INSTRUCTION_UNKNOWN, /* Or known, and not safe to move. */
    INSTRUCTION_BREAKPOINT,
    INSTRUCTION_PLAIN,        /* Does the same at any address. */
    INSTRUCTION_RELATIVE,     /* Has an operand at `target`. */
    INSTRUCTION_JUMP,         /* To `target`. */
    INSTRUCTION_BRANCH,       /* To `target`, on a condition. */
    INSTRUCTION_CALL,         /* Of `target`. */
    INSTRUCTION_CALL_THROUGH, /* Of the function that `target` points to. */
};

struct instruction {
    uintptr_t target;
    enum instruction_kind kind;
    uint8_t length;    /* 0 when it is not known. */
    uint8_t offset_at; /* x86: where the distance to `target` is encoded. */
    bool may_use_r11;  /* x86 */
};

/* Reads no more than `available` bytes. */
struct instruction instruction_decode(const uint8_t *code, size_t available);

/* Whether a function is seen to call another directly. */
static inline bool instruction_calls(const uint8_t *function, size_t size, uintptr_t callee) {
    for (size_t at = 0; at < size;) {
        struct instruction next = instruction_decode(function + at, size - at);
        if (next.kind == INSTRUCTION_CALL && next.target == callee)
            return true;
        if (!next.length)
            break;
        at += next.length;
    }
    return false;
}

/* Whether a function jumps to one of its own first bytes. It is read as far as lengths are known,
 * and its jump tables are not followed. */
static inline bool instruction_jumps_to_start(const uint8_t *function, size_t size, size_t bytes) {
    for (size_t at = 0; at < size;) {
        struct instruction next = instruction_decode(function + at, size - at);
        uintptr_t offset = next.target - (uintptr_t)function;
        bool jumps = next.kind == INSTRUCTION_JUMP || next.kind == INSTRUCTION_BRANCH;
        bool recurses = next.kind == INSTRUCTION_CALL && offset == 0;
        if ((jumps || next.kind == INSTRUCTION_CALL) && !recurses && offset < bytes)
            return true;
        if (!next.length)
            break;
        at += next.length;
    }
    return false;
}
