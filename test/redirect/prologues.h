/* A table of functions with one kind of prologue each. With LANDING_PADS they are built as for
 * control-flow protection. */
#pragma once

#ifdef __ASSEMBLER__
/* clang-format off */
.macro begin name, refusal=""
    .pushsection .rodata
.L\name\()_name: .asciz "\name"
.L\name\()_refusal: .asciz "\refusal"
    .popsection
    .pushsection .data
    .quad .L\name\()_name, \name, .L\name\()_end - \name, .L\name\()_refusal
    .popsection
    .balign 16
    .type \name, %function
\name:
    .cfi_startproc
.endm

.macro end name
    .cfi_endproc
.L\name\()_end:
    .size \name, . - \name
.endm

.macro table_begin
    .section .note.GNU-stack, "", %progbits
    .data
    .balign 8
    .globl prologues
    .type prologues, %function
datum: .quad 1000
table:
    .text
.endm

.macro table_end
    .data
    .quad 0
.endm
/* clang-format on */
#else
#include <stddef.h>

/* Those named calls_* return what `callback` does, plus `value`. */
typedef long prologue_function(long value, long (*callback)(void));

struct prologue {
    const char *name; /* NULL ends the table. */
    prologue_function *function;
    size_t size;
    const char *refusal; /* Part of the reason, or empty. */
};

const struct prologue *prologues(void);
#endif
