#include "arch/decode.h"

#include <string.h>

enum { LONGEST = 15, REX_B = 1, REX_R = 4, REX_W = 8 };

/* What follows each opcode, in the rows of Intel's opcode maps:
 *   -  nothing         b  an 8-bit immediate    z  a 16- or 32-bit one    v  a 16- to 64-bit one
 *   m  a ModRM byte    B  ModRM, then b         Z  ModRM, then z
 *   g  ModRM, whose middle field is more of the opcode
 *   j  an 8-bit distance                        J  a 32-bit one
 *   !  nothing, but it traps or enters the kernel, so its address matters
 *   .  unknown, or not an opcode */
static const char one_byte_forms[] = "mmmmbz..mmmmbz.."
                                     "mmmmbz..mmmmbz.."
                                     "mmmmbz..mmmmbz.."
                                     "mmmmbz..mmmmbz.."
                                     "................"
                                     "----------------"
                                     "...m....zZbB...."
                                     "jjjjjjjjjjjjjjjj"
                                     "BZ.Bmmmmmmmm.m.."
                                     "----------.-----"
                                     "....----bz------"
                                     "bbbbbbbbvvvvvvvv"
                                     "BB.-..gg.-......"
                                     "mmmm....mmmmmmmm"
                                     "........JJ.j...."
                                     "....!-gg--..--gg";
static const char two_byte_forms[] = ".....!.....!.m.."
                                     "mmmmmmmmm.....mm"
                                     "........mmmmmmmm"
                                     ".-.............."
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "BBBBmmm-....mmmm"
                                     "JJJJJJJJJJJJJJJJ"
                                     "mmmmmmmmmmmmmmmm"
                                     "..-mBm.....mBmmm"
                                     "mm.m..mmm.Bmmmmm"
                                     "mmBmBBBm--------"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmm.";

struct reader {
    const uint8_t *code;
    size_t at, available;
    uint8_t rex, opcode;
    bool narrow_operand, narrow_address, vector;
};

/* Zeros past the end; the length is checked once, at last. */
static uint8_t peek(const struct reader *reader) {
    return reader->at < reader->available ? reader->code[reader->at] : 0;
}

static uint8_t take(struct reader *reader) {
    uint8_t byte = peek(reader);
    reader->at++;
    return byte;
}

static void take_prefixes(struct reader *reader) {
    for (;; reader->at++) {
        uint8_t byte = peek(reader);
        bool segment = (byte & 0xe7) == 0x26 || byte == 0x64 || byte == 0x65;
        if (byte == 0x66)
            reader->narrow_operand = true;
        else if (byte == 0x67)
            reader->narrow_address = true;
        else if (!segment && byte != 0xf0 && byte != 0xf2 && byte != 0xf3)
            break;
    }
    if ((peek(reader) & 0xf0) == 0x40)
        reader->rex = take(reader);
}

static int take_in_map(struct reader *reader, unsigned map) {
    reader->opcode = take(reader);
    if (map == 1)
        return two_byte_forms[reader->opcode];
    return map == 2 ? 'm' : map == 3 ? 'B' : '.';
}

/* VEX and EVEX, which a build for one machine's CPU can start a function with. */
static int take_vector_opcode(struct reader *reader, uint8_t escape) {
    unsigned map = escape == 0xc5 ? 1 : peek(reader) & (escape == 0xc4 ? 0x1f : 0x0f);
    reader->at += escape == 0xc5 ? 1 : escape == 0xc4 ? 2 : 3;
    reader->vector = true;
    int form = take_in_map(reader, map);
    bool vzeroupper = map == 1 && reader->opcode == 0x77;
    return form == 'm' || form == 'B' || vzeroupper ? form : '.';
}

static int group_form(uint8_t opcode, unsigned member) {
    switch (opcode) {
    case 0xc6:
        return "B......."[member];
    case 0xc7:
        return "Z......."[member];
    case 0xf6:
        return "B.mmmmmm"[member];
    case 0xf7:
        return "Z.mmmmmm"[member];
    case 0xfe:
        return "mm......"[member];
    default:
        return "mmc.m.m."[member]; /* c is an indirect call. */
    }
}

static int take_opcode(struct reader *reader) {
    uint8_t first = reader->opcode = take(reader);
    if (first == 0xc4 || first == 0xc5 || first == 0x62)
        return take_vector_opcode(reader, first);
    if (first == 0x0f) {
        unsigned map = peek(reader) == 0x38 ? 2 : peek(reader) == 0x3a ? 3 : 1;
        reader->at += map != 1;
        return take_in_map(reader, map);
    }
    int form = (uint8_t)one_byte_forms[first];
    return form == 'g' ? group_form(first, peek(reader) >> 3 & 7) : form;
}

static void take_operand(struct reader *reader, struct instruction *result) {
    uint8_t modrm = take(reader);
    unsigned mode = modrm >> 6, base = modrm & 7;
    result->may_use_r11 = reader->vector || (reader->rex & REX_R && (modrm >> 3 & 7) == 3) ||
                          (reader->rex & REX_B && base == 3);
    if (mode == 0 && base == 5)
        result->offset_at = (uint8_t)reader->at;
    if (mode != 3 && base == 4)
        base = take(reader) & 7;
    reader->at += mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
}

static size_t immediate_bytes(const struct reader *reader, int form) {
    switch (form) {
    case 'b':
    case 'B':
    case 'j':
        return 1;
    case 'J':
        return 4;
    case 'v':
    case 'z':
    case 'Z':
        if (reader->rex & REX_W)
            return form == 'v' ? 8 : 4;
        return reader->narrow_operand ? 2 : 4;
    default:
        return 0;
    }
}

static enum instruction_kind kind_of(const struct reader *reader, int form, bool relative) {
    if (form == 'j' || form == 'J') {
        if (reader->opcode == 0xe8)
            return INSTRUCTION_CALL;
        return reader->opcode > 0xe8 ? INSTRUCTION_JUMP : INSTRUCTION_BRANCH;
    }
    if (form == '!' || (relative && reader->narrow_address))
        return INSTRUCTION_UNKNOWN;
    if (form == 'c')
        return relative ? INSTRUCTION_CALL_THROUGH : INSTRUCTION_UNKNOWN;
    return relative ? INSTRUCTION_RELATIVE : INSTRUCTION_PLAIN;
}

struct instruction instruction_decode(const uint8_t *code, size_t available) {
    struct reader reader = {.code = code, .available = available < LONGEST ? available : LONGEST};
    if (peek(&reader) == 0xcc)
        return (struct instruction){.kind = INSTRUCTION_BREAKPOINT};
    take_prefixes(&reader);
    int form = take_opcode(&reader);

    struct instruction result = {.may_use_r11 = reader.rex & REX_B && (reader.opcode & 7) == 3};
    bool branches = form == 'j' || form == 'J';
    if (branches)
        result.offset_at = (uint8_t)reader.at;
    else if (form == 'm' || form == 'B' || form == 'Z' || form == 'c')
        take_operand(&reader, &result);
    reader.at += immediate_bytes(&reader, form);

    /* Intel and AMD disagree on what a 16-bit branch is. */
    bool ambiguous = (branches || form == 'c') && reader.narrow_operand && !(reader.rex & REX_W);
    if (form == '.' || ambiguous || reader.at > reader.available)
        return (struct instruction){.kind = INSTRUCTION_UNKNOWN};

    result.length = (uint8_t)reader.at;
    result.kind = kind_of(&reader, form, result.offset_at);
    if (result.offset_at) {
        int32_t distance = (code[result.offset_at] ^ 0x80) - 0x80;
        if (form != 'j')
            memcpy(&distance, code + result.offset_at, sizeof distance);
        result.target = (uintptr_t)code + result.length + (uintptr_t)(intptr_t)distance;
    }
    return result;
}
