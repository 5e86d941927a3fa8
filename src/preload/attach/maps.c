#include "attach/maps.h"

#include "base/system.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The buffer holds a line with the longest path. Low memory is left for null pointers to hit. */
enum { BUFFER_BYTES = 8192, LOWEST_ADDRESS = 1 << 20 };

struct mapping {
    uintptr_t start, end;
    const char *path; /* NULL without a file. */
};

typedef bool mapping_visitor(const struct mapping *mapping, void *context);

static uintptr_t take_hex(const char **text) {
    uintptr_t number = 0;
    for (char digit; (digit = **text) && (++*text, digit != '-' && digit != ' ');)
        number = number * 16 + (uintptr_t)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
    return number;
}

static bool visit_line(const char *line, mapping_visitor *visit, void *context) {
    struct mapping mapping = {.path = strchr(line, '/')};
    mapping.start = take_hex(&line);
    mapping.end = take_hex(&line);
    return visit(&mapping, context);
}

static void visit_lines(long fd, char *buffer, mapping_visitor *visit, void *context) {
    size_t held = 0;
    for (long got; (got = syscall(SYS_read, fd, buffer + held, BUFFER_BYTES - held)) > 0;) {
        char *line = buffer, *end = buffer + held + got;
        for (char *newline; (newline = memchr(line, '\n', (size_t)(end - line)));
             line = newline + 1) {
            *newline = '\0';
            if (visit_line(line, visit, context))
                return;
        }
        held = (size_t)(end - line);
        memmove(buffer, line, held);
    }
}

/* In order of address, until `visit` returns true. */
static void for_each_mapping(mapping_visitor *visit, void *context) {
    char *buffer = system_allocate(BUFFER_BYTES, PROT_READ | PROT_WRITE);
    if (!buffer)
        return;
    long fd = syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        visit_lines(fd, buffer, visit, context);
        syscall(SYS_close, fd);
    }
    munmap(buffer, BUFFER_BYTES);
}

struct gap_search {
    uintptr_t start, end;
    size_t reach, bytes;
    uintptr_t heap_end, gap_start;
    void *memory;
};

static bool in_reach(const struct gap_search *search, uintptr_t address) {
    uintptr_t low = address < search->start ? address : search->start;
    uintptr_t high = address + search->bytes > search->end ? address + search->bytes : search->end;
    return high - low <= search->reach;
}

/* Only a hint, so that nothing is ever replaced. The kernel's own choice is often near enough. */
static void *map_at(const struct gap_search *search, uintptr_t hint) {
    void *memory = mmap((void *)(hint < LOWEST_ADDRESS ? 0 : hint), search->bytes,
                        PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    if (in_reach(search, (uintptr_t)memory))
        return memory;
    munmap(memory, search->bytes);
    return NULL;
}

static bool take_gap_before(const struct mapping *mapping, void *context) {
    struct gap_search *search = context;
    uintptr_t low = search->gap_start, high = mapping->start;
    search->gap_start = mapping->end;
    if (high < low + search->bytes || (low <= search->heap_end && search->heap_end < high))
        return false;
    uintptr_t nearest = high <= search->start ? high - search->bytes : low;
    if (in_reach(search, nearest))
        search->memory = map_at(search, nearest);
    return search->memory != NULL;
}

void *maps_allocate_near(uintptr_t start, uintptr_t end, size_t reach, uintptr_t hint,
                         size_t bytes) {
    struct gap_search search = {.start = start, .end = end, .reach = reach, .bytes = bytes};
    search.memory = map_at(&search, hint);
    if (!search.memory) {
        uintptr_t page = system_page_size();
        search.heap_end = ((uintptr_t)syscall(SYS_brk, 0) + page - 1) & -page;
        for_each_mapping(take_gap_before, &search);
    }
    return search.memory;
}

static bool narrow_if_containing(const struct mapping *mapping, void *context) {
    uintptr_t *range = context, address = range[2];
    if (mapping->start <= address && address < mapping->end) {
        range[0] = mapping->start > range[0] ? mapping->start : range[0];
        range[1] = mapping->end < range[1] ? mapping->end : range[1];
    }
    return mapping->end > address;
}

void maps_narrow(uintptr_t address, uintptr_t *start, uintptr_t *end) {
    uintptr_t range[] = {*start, *end, address};
    for_each_mapping(narrow_if_containing, range);
    *start = range[0];
    *end = range[1];
}

struct file_search {
    uintptr_t address;
    int flags, fd;
};

static bool open_if_containing(const struct mapping *mapping, void *context) {
    struct file_search *search = context;
    if (mapping->start <= search->address && search->address < mapping->end && mapping->path)
        search->fd = (int)syscall(SYS_openat, AT_FDCWD, mapping->path, search->flags);
    return mapping->end > search->address;
}

int maps_open_file(uintptr_t address, int flags) {
    struct file_search search = {.address = address, .flags = flags, .fd = -1};
    for_each_mapping(open_if_containing, &search);
    return search.fd;
}
