/* mrs names its register in the instruction, so there is one equally sized routine for each index
 * that a control page can hold. Each returns the counter in x17 and touches nothing else. */

.macro reader name
#ifdef __ARM_FEATURE_BTI_DEFAULT
    hint 34 /* bti c */
    mrs x17, \name
    ret
    nop
#else
    mrs x17, \name
    ret
#endif
.endm

.macro event_reader number
    reader pmevcntr\number\()_el0
.endm

    .text
    .balign 64
    .globl arch_counter_readers
    .hidden arch_counter_readers
    .type arch_counter_readers, %function
arch_counter_readers:
    .cfi_startproc
    reader tpidr_el0 /* Index 0 names no counter, and is never called. */
    .altmacro
    .set counter, 0
    .rept 31
    event_reader %counter
    .set counter, counter + 1
    .endr
    reader pmccntr_el0
    reader s3_3_c9_c4_0 /* pmicntr_el0, which older assemblers do not know. */
    .cfi_endproc
    .size arch_counter_readers, . - arch_counter_readers

    .section .note.GNU-stack, "", %progbits
