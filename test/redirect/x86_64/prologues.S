#include "../prologues.h"

.macro function name, refusal=""
    begin \name, "\refusal"
#ifdef LANDING_PADS
    endbr64
#endif
.endm

.macro save register
    push \register
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset \register, 0
.endm

.macro restore register
    pop \register
    .cfi_adjust_cfa_offset -8
    .cfi_restore \register
.endm

/* Adds the argument, which `helper` spares, to the result of a call. */
.macro finish_call register
    add %rdi, %rax
    restore \register
    ret
.endm

table_begin

prologues:
    endbr64
    lea table(%rip), %rax
    ret

helper:
    .cfi_startproc
    push %rdi
    .cfi_adjust_cfa_offset 8
    call *%rsi
    pop %rdi
    .cfi_adjust_cfa_offset -8
    ret
    .cfi_endproc

helper_sparing_r11:
    .cfi_startproc
    push %r11
    .cfi_adjust_cfa_offset 8
    call *%rsi
    pop %r11
    .cfi_adjust_cfa_offset -8
    ret
    .cfi_endproc

    .section .data.rel.ro, "aw"
helper_slot: .quad helper
triple_slot: .quad triple
    .text

triple:
    lea (%rdi, %rdi, 2), %rax
    ret

/* Within a short jump of `triple`. */
function shorter_but_padded
    inc %edi
    jmp triple
end shorter_but_padded

function frame
    save %rbp
    mov %rsp, %rbp
    lea 7(%rdi), %rax
    restore %rbp
    ret
end frame

function thread_pointer
    mov %fs:0, %rax
    add %rdi, %rax
    ret
end thread_pointer

function longest_move
    xor %ecx, %ecx
    xor %edx, %edx
    movabs $0x1122334455667788, %rax
    add %rdi, %rax
    ret
end longest_move

function relative_address
    lea datum(%rip), %rax
    add (%rax), %rdi
    mov %rdi, %rax
    ret
end relative_address

function relative_with_immediate
    cmpl $1000, datum(%rip)
    sete %al
    movzbl %al, %eax
    add %rdi, %rax
    ret
end relative_with_immediate

function relative_vector
    movq datum(%rip), %xmm0
    movq %xmm0, %rax
    ret
end relative_vector

function short_branches
    test %edi, %edi
    js 1f
    jz 2f
    mov $1, %eax
    ret
1:  mov $2, %eax
    ret
2:  mov $3, %eax
    ret
end short_branches

function near_branch
    test %rdi, %rdi
    {disp32} jle triple
    mov $5, %eax
    ret
end near_branch

function tail_call
    {disp32} jmp triple
end tail_call

function tail_call_through
    neg %edi
    jmp *triple_slot(%rip)
end tail_call_through

function calls_in_place
    save %r12
    xor %eax, %eax
    call helper
    finish_call %r12
end calls_in_place

function calls_relaxed_in_place
    save %r12
    .byte 0x67 /* The linker's addr32. */
    call helper
    finish_call %r12
end calls_relaxed_in_place

function calls_through_in_place
    save %r12
    call *helper_slot(%rip)
    finish_call %r12
end calls_through_in_place

function calls_by_hand
    save %rbx
    call helper
    finish_call %rbx
end calls_by_hand

function calls_through_by_hand
    save %rbx
    call *helper_slot(%rip)
    finish_call %rbx
end calls_through_by_hand

function calls_by_hand_for_r11
    save %rbx
    mov %rdi, %r11
    call helper_sparing_r11
    mov %r11, %rdi
    finish_call %rbx
end calls_by_hand_for_r11

function calls_later
    save %rbx
    mov $0, %ebx
    call helper
    finish_call %rbx
end calls_later

function breakpoint, "breakpoint"
    int3
    .nops 8
end breakpoint

function later_breakpoint, "breakpoint"
    push %rbx
    int3
    .nops 8
end later_breakpoint

function too_short, "too short"
    xor %eax, %eax
    ret
end too_short
    ret /* The next function. */

function unknown, "cannot be moved"
    jrcxz 1f
    .nops 8
1:  ret
end unknown

function register_call, "cannot be moved"
    push %rbx
    call *%rsi
    pop %rbx
    .nops 4
    ret
end register_call

function branch_within, "branches back"
    .byte 0x74, 1 /* jz over the push; unoptimised, Clang would write the long form. */
    push %rbx
    .nops 8
    ret
end branch_within

function loop_head, "branches back"
    xor %eax, %eax
1:  add %rdi, %rax
    dec %rdi
    jg 1b
    ret
end loop_head

/* The longest short jump, and one that needs four bytes. */
.irp padding, 118, 300
function far_loop_\padding, "branches back"
    xor %eax, %eax
1:  add %rdi, %rax
    .fill \padding + 2, 1, 0x90
    dec %rdi
    jg 1b
    ret
end far_loop_\padding
.endr

table_end
