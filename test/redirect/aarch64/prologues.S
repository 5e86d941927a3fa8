#include "../prologues.h"

.macro function name, refusal=""
    begin \name, "\refusal"
#ifdef LANDING_PADS
    bti c
#endif
.endm

.macro call_back
    stp x29, x30, [sp, -32]!
    .cfi_def_cfa_offset 32
    .cfi_offset x29, -32
    .cfi_offset x30, -24
    str x0, [sp, 16]
    blr x1
    ldr x1, [sp, 16]
    add x0, x0, x1
    ldp x29, x30, [sp], 32
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
.endm

.macro conditional name, instruction:vararg
function \name
    \instruction, triple
    mov x0, 5
    ret
end \name
.endm

#ifdef LANDING_PADS
    .section .note.gnu.property, "a"
    .balign 8
    .long 4, 16, 5
    .asciz "GNU"
    .long 0xc0000000, 4, 3, 0 /* BTI and PAC */
#endif

table_begin

prologues:
    bti c
    adrp x0, table
    add x0, x0, :lo12:table
    ret

triple:
    add x0, x0, x0, lsl 1
    ret

function arithmetic
    add x0, x0, 7
    ret
end arithmetic

function thread_pointer
    mrs x1, tpidr_el0
    add x0, x0, x1
    ret
end thread_pointer

function relative_page
    adrp x1, datum
    ldr x1, [x1, :lo12:datum]
    add x0, x0, x1
    ret
end relative_page

function relative_address
    adr x1, triple + 1
    add x0, x0, x1
    ret
end relative_address

conditional if_zero, cbz x0
conditional unless_zero, cbnz w0
conditional if_bit_clear, tbz w0, 1
conditional if_high_bit_set, tbnz x0, 63

function on_flags
    b.al triple
    brk 1
end on_flags

function tail_call
    b triple
end tail_call

function calls_later
    call_back
    ret
end calls_later

begin calls_signed
    paciasp
    .cfi_negate_ra_state
    call_back
    autiasp
    .cfi_negate_ra_state
    ret
end calls_signed

begin signed_with_key_b
    pacibsp
    add x0, x0, 9
    autibsp
    ret
end signed_with_key_b

begin calls_signed_after_pad
    bti c
    paciasp
    .cfi_negate_ra_state
    call_back
    autiasp
    .cfi_negate_ra_state
    ret
end calls_signed_after_pad

function breakpoint, "breakpoint"
    brk 0
    ret
end breakpoint

begin too_short, "too short"
    bti c
end too_short

function unknown, "cannot be moved"
    ldr x0, triple
    ret
end unknown

function immediate_call, "cannot be moved"
    bl triple
    ret
end immediate_call

function loop_head, "branches back"
1:  subs x0, x0, 1
    b.gt 1b
    ret
end loop_head

table_end
