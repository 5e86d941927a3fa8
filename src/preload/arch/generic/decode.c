#include "arch/decode.h"

struct instruction instruction_decode(const uint8_t *code, size_t available) {
    (void)code, (void)available;
    return (struct instruction){.kind = INSTRUCTION_UNKNOWN};
}
