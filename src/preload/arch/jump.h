/* A jump at the start of a function, and a trampoline that runs what the jump displaced. Each CPU's
 * jump.c writes the instructions; its code.c has what must run on that CPU. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Lives in the memory that it will run from. */
struct jump {
    _Alignas(32) uint8_t trampoline[48]; /* Called in place of the old function. */
    uint8_t stub[16];                    /* For a replacement that the patch cannot reach. */
    uint8_t *site;                       /* Where the patch goes. */
    uint8_t patch[23];
    uint8_t patch_length;
};

/* How far a struct jump may be from its function. */
extern const size_t jump_reach;

/* Fills in `jump` and leaves the function alone. NULL, or one of the reasons below. */
const char *jump_prepare(struct jump *jump, uint8_t *function, size_t size, uintptr_t replacement);

#define JUMP_ADVICE "; link with a shared libpapi, and call it by name"
#define JUMP_BREAKPOINT                                                                            \
    "a breakpoint or probe is at the start of a PAPI function; set it further in, or remove it"
#define JUMP_UNKNOWN "a PAPI function starts with an instruction that cannot be moved" JUMP_ADVICE
#define JUMP_TOO_SHORT "a PAPI function is too short to hold a jump" JUMP_ADVICE
#define JUMP_LOOP "a PAPI function branches back into its first instructions" JUMP_ADVICE
#define JUMP_TOO_FAR "there is no free memory within a jump of PAPI's code" JUMP_ADVICE
#define JUMP_SHADOW_STACK                                                                          \
    "a PAPI function starts with a call that cannot be moved under a shadow stack; turn shadow "   \
    "stacks off, or rebuild PAPI with -fno-omit-frame-pointer"
#define JUMP_UNSUPPORTED "functions cannot be redirected on this CPU" JUMP_ADVICE

/* The PROT_ flags that the loader gave the code of an object with these program headers. */
int code_protection(uintptr_t base, const ElfW(Phdr) * headers, size_t count);

/* Makes newly written instructions the ones that run. */
void code_changed(const void *start, size_t bytes);

/* x86: whether this thread's returns are checked against its calls. */
bool code_has_shadow_stack(void);
