#include "stats/modules.h"

#include "attach/object.h"
#include "config/settings.h"
#include "stats/logfile/files.h"
#include "stats/recorder.h"

#include <link.h>
#include <stdio.h>
#include <string.h>

enum { MOST_MODULES = 2048, PATHS_SIZE = 256 << 10, MOST_UNWIND_BYTES = 16 << 20 };

struct module {
    uintptr_t start;
    uintptr_t end;
    uintptr_t bias;
    const char *path;
    unsigned scan;                  /* The last one that found it loaded. */
    struct papifast_module section; /* Its id is 0 until it is in the notes. */
};

/* Entries are only appended, so a look-up needs no lock. */
static struct {
    struct module modules[MOST_MODULES];
    char paths[PATHS_SIZE];
    char path[PAPIFAST_PATH_SIZE];
} * table;
static unsigned count;
static size_t paths_size;
static unsigned last_scan;
static unsigned last_id;
static uint64_t loader_changes;
static bool stale;
static bool touched;

void stats_note_unload(void) {
    store_relaxed(stale, true);
}

void modules_forget_after_fork(void) {
    for (unsigned index = 0; last_id != 0 && index < count; index++)
        table->modules[index].section.id = 0;
    last_id = 0;
    touched = false;
}

static void read_build_id(struct papifast_module *section, const char *notes,
                          const ElfW(Phdr) * header) {
    size_t mask = header->p_align == 8 ? 7 : 3;
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= header->p_memsz;) {
        const ElfW(Nhdr) *note = (const void *)(notes + at);
        size_t value = (at + sizeof *note + note->n_namesz + mask) & ~mask;
        at = (value + note->n_descsz + mask) & ~mask;
        if (at <= header->p_memsz && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 &&
            memcmp(note + 1, "GNU", 4) == 0 && note->n_descsz <= sizeof section->build_id) {
            section->build_id_size = note->n_descsz;
            memcpy(section->build_id, notes + value, note->n_descsz);
        }
    }
}

static struct module describe(const struct dl_phdr_info *info) {
    struct module module = {.start = UINTPTR_MAX, .bias = info->dlpi_addr};
    for (unsigned index = 0; index < info->dlpi_phnum; index++) {
        const ElfW(Phdr) *header = &info->dlpi_phdr[index];
        uintptr_t start = info->dlpi_addr + header->p_vaddr;
        if (header->p_type == PT_NOTE && header->p_vaddr != 0)
            read_build_id(&module.section, (const char *)start, header);
        if (header->p_type == PT_LOAD && start < module.start)
            module.start = start;
        if (header->p_type == PT_LOAD && start + header->p_memsz > module.end)
            module.end = start + header->p_memsz;
    }
    return module;
}

static const char *absolute_path(const char *name) {
    if (!*name)
        return segment_process_string(recorder.head, PROCESS_EXECUTABLE);
    if (*name == '/' || !strchr(name, '/') || !getcwd(table->path, sizeof table->path))
        return name;
    size_t length = strlen(table->path);
    snprintf(table->path + length, sizeof table->path - length, "/%s", name);
    return table->path;
}

static bool is_same(const struct module *known, const struct module *found, const char *name) {
    size_t known_length = strlen(known->path);
    size_t length = strlen(name);
    return known->start == found->start && known->end == found->end && known_length >= length &&
           strcmp(known->path + known_length - length, name) == 0 &&
           memcmp(known->section.build_id, found->section.build_id, PAPIFAST_MAX_BUILD_ID) == 0;
}

static int add_module(struct dl_phdr_info *info, size_t size, void *unused) {
    (void)size;
    (void)unused;
    struct module module = describe(info);
    module.scan = last_scan + 1;
    for (unsigned index = 0; index < count; index++)
        if (is_same(&table->modules[index], &module, info->dlpi_name)) {
            store_relaxed(table->modules[index].scan, module.scan);
            return 0;
        }
    const char *path = absolute_path(info->dlpi_name);
    size_t path_size = strlen(path) + 1;
    if (count == MOST_MODULES || path_size > PATHS_SIZE - paths_size)
        return 0;
    module.path = memcpy(table->paths + paths_size, path, path_size);
    paths_size += path_size;
    table->modules[count] = module;
    store_release(count, count + 1);
    return 0;
}

/* Returns whether anything was loaded or unloaded since the last time. */
static bool scan(void) {
    store_relaxed(stale, false);
    if (recorder.loader_may_be_stuck)
        return false;
    uint64_t changes = object_list_version();
    if (last_scan != 0 && changes == loader_changes)
        return false;
    loader_changes = changes;
    object_iterate(add_module, NULL);
    store_release(last_scan, last_scan + 1);
    return true;
}

__attribute__((no_sanitize("address", "thread"))) static void touch(uintptr_t start,
                                                                    uintptr_t end) {
    for (uintptr_t at = start; at < end; at = (at | (SMALLEST_PAGE - 1)) + 1)
        (void)*(const volatile char *)at; /* NOLINT(clang-analyzer-core.NullDereference) */
}

__attribute__((no_sanitize("address", "thread"))) static void touch_for_writing(uintptr_t start,
                                                                                uintptr_t end) {
    for (uintptr_t at = start; at < end; at = (at | (SMALLEST_PAGE - 1)) + 1)
        __atomic_fetch_or((volatile char *)at, 0, __ATOMIC_RELAXED);
}

/* A slow call runs the recorder's cold code, and unwinding reads each module's tables. */
static int touch_module(struct dl_phdr_info *info, size_t size, void *unused) {
    (void)size;
    (void)unused;
    struct module module = describe(info);
    bool unwinder = settings.stacks && strstr(info->dlpi_name, "libunwind");
    bool whole = unwinder || (uintptr_t)&stale - module.start < module.end - module.start;
    uintptr_t tables = 0;
    for (unsigned index = 0; settings.stacks && index < info->dlpi_phnum; index++)
        if (info->dlpi_phdr[index].p_type == PT_GNU_EH_FRAME)
            tables = info->dlpi_addr + info->dlpi_phdr[index].p_vaddr;
    for (unsigned index = 0; index < info->dlpi_phnum; index++) {
        const ElfW(Phdr) *header = &info->dlpi_phdr[index];
        uintptr_t start = info->dlpi_addr + header->p_vaddr;
        uintptr_t end = start + header->p_filesz;
        if (header->p_type != PT_LOAD || !(header->p_flags & PF_R))
            continue;
        if (whole)
            touch(start, end);
        else if (tables >= start && tables < end && end - tables <= MOST_UNWIND_BYTES)
            touch(tables, end);
        if (unwinder && (header->p_flags & PF_W))
            touch_for_writing(end, start + header->p_memsz); /* Its caches. */
    }
    return 0;
}

void modules_prepare(void) {
    if (!table)
        table = reserve_memory(sizeof *table);
    if (!table || (!scan() && touched))
        return;
    touched = true;
    if (!recorder.loader_may_be_stuck)
        object_iterate(touch_module, NULL);
    /* After a fork, the first write to a page faults even where a read does not. */
    touch_for_writing((uintptr_t)table->modules, (uintptr_t)&table->modules[count]);
}

static struct module *find(uintptr_t address) {
    unsigned current = load_acquire(last_scan);
    unsigned known = load_acquire(count);
    for (struct module *module = table->modules; module < table->modules + known; module++)
        if (address > module->start && address <= module->end &&
            load_relaxed(module->scan) >= current)
            return module;
    return NULL;
}

static uint32_t id_of(const struct module *module) {
    return module ? load_acquire(module->section.id) : 0;
}

static void add_to_notes(struct module *module) {
    struct papifast_module section = module->section;
    section.id = last_id + 1;
    struct log_sink notes = notes_open(sizeof recorder.head->notes);
    size_t start = log_begin_section(&notes, PAPIFAST_SECTION_MODULE);
    log_put(&notes, &section, sizeof section);
    log_put_string(&notes, module->path);
    log_end_section(&notes, start);
    if (notes_commit(&notes))
        store_release(module->section.id, ++last_id);
}

papifast_live_frame modules_frame(uintptr_t address) {
    struct module *module = table && !load_relaxed(stale) ? find(address) : NULL;
    struct hold hold;
    if (table && id_of(module) == 0 && lock_take(&recorder.lock, &hold)) {
        if (!module) {
            scan();
            module = find(address);
        }
        if (module && id_of(module) == 0)
            add_to_notes(module);
        lock_release(&hold);
    }
    uint64_t id = id_of(module);
    return id << PAPIFAST_ADDRESS_BITS |
           ((id ? address - module->bias : address) & PAPIFAST_ADDRESS_MASK);
}
