/* alter HOW LIBRARY: edits a copy of libpapi in place, into one that was linked differently.
 *
 *   symbolic   its calls to itself stay inside it, as under -Bsymbolic-functions
 *   lazy       its imports are bound at their first call, without RELRO
 *   OLD=NEW    it imports NEW, another name of the same libc function, in place of OLD
 *   no_init    it has no _init, as under -nostartfiles
 *   weak       it loads although nothing defines some of its imports
 *   ~PREFIX    the dynamic symbols that start so get other names; do the same to their users
 *   NAME:HEX   the function starts with these bytes
 */
#include "harness.h"

#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static char *image;

static Elf64_Shdr *section_at(unsigned index) {
    const Elf64_Ehdr *header = (Elf64_Ehdr *)image;
    REQUIRE(index < header->e_shnum);
    return (Elf64_Shdr *)(image + header->e_shoff) + index;
}

static Elf64_Shdr *section(unsigned type) {
    unsigned index = 0;
    while (section_at(index)->sh_type != type)
        index++;
    return section_at(index);
}

/* The tag's entry, or the end marker. */
static Elf64_Dyn *dynamic(long tag) {
    Elf64_Dyn *entry = (Elf64_Dyn *)(image + section(SHT_DYNAMIC)->sh_offset);
    while (entry->d_tag != tag && entry->d_tag != DT_NULL)
        entry++;
    return entry;
}

/* Linkers leave spare end markers for tools like this one. */
static void make_symbolic(void) {
    Elf64_Dyn *end = dynamic(DT_NULL);
    REQUIRE(end[1].d_tag == DT_NULL);
    end->d_tag = DT_SYMBOLIC;
}

static void make_lazy(void) {
    dynamic(DT_FLAGS)->d_un.d_val &= ~DF_BIND_NOW;
    dynamic(DT_FLAGS_1)->d_un.d_val &= ~DF_1_NOW;
    const Elf64_Ehdr *header = (Elf64_Ehdr *)image;
    Elf64_Phdr *segments = (Elf64_Phdr *)(image + header->e_phoff);
    for (int i = 0; i < header->e_phnum; i++)
        if (segments[i].p_type == PT_GNU_RELRO)
            segments[i].p_type = PT_NULL;
}

static struct {
    Elf64_Sym *first, *end;
    char *names;
} symbols;

static void find_symbols(void) {
    const Elf64_Shdr *table = section(SHT_DYNSYM);
    symbols.first = (Elf64_Sym *)(image + table->sh_offset);
    symbols.end = symbols.first + table->sh_size / sizeof *symbols.first;
    symbols.names = image + section_at(table->sh_link)->sh_offset;
}

static Elf64_Sym *symbol(const char *name) {
    Elf64_Sym *entry = symbols.first;
    while (entry < symbols.end && strcmp(symbols.names + entry->st_name, name) != 0)
        entry++;
    REQUIRE(entry < symbols.end);
    return entry;
}

static void weaken_imports(void) {
    for (Elf64_Sym *entry = symbols.first + 1; entry < symbols.end; entry++)
        if (entry->st_shndx == SHN_UNDEF)
            entry->st_info = ELF64_ST_INFO(STB_WEAK, ELF64_ST_TYPE(entry->st_info));
}

/* The prefix's last two letters change so that the GNU hash does not. */
static void disguise(const char *prefix) {
    size_t length = strlen(prefix);
    for (const Elf64_Sym *entry = symbols.first; entry < symbols.end; entry++) {
        char *name = symbols.names + entry->st_name;
        if (strncmp(name, prefix, length) == 0) {
            name[length - 2] += 1;
            name[length - 1] -= 33;
        }
    }
}

static void overwrite(const char *name, const char *hex) {
    const Elf64_Sym *function = symbol(name);
    const Elf64_Shdr *code = section_at(function->st_shndx);
    char *byte = image + code->sh_offset + (function->st_value - code->sh_addr);
    for (; hex[0] && hex[1]; hex += 2)
        *byte++ = (char)strtol((char[]){hex[0], hex[1], 0}, NULL, 16);
}

/* The new name is stored in the tail of a weak import that nothing defines. */
static void rename_import(const char *old_name, const char *new_name) {
    static const char spare[] = "_ITM_deregisterTMCloneTable";
    size_t length = strlen(new_name);
    REQUIRE(length < sizeof spare / 2);
    Elf64_Word place = symbol(spare)->st_name + sizeof spare - 1 - length;
    memcpy(symbols.names + place, new_name, length + 1);
    symbol(old_name)->st_name = place;
}

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    int fd = open(argv[2], O_RDWR);
    image = mmap(NULL, lseek(fd, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    REQUIRE(image != MAP_FAILED);
    find_symbols();

    char *equals = strchr(argv[1], '='), *colon = strchr(argv[1], ':');
    if (equals) {
        *equals = '\0';
        rename_import(argv[1], equals + 1);
    } else if (colon) {
        *colon = '\0';
        overwrite(argv[1], colon + 1);
    } else if (argv[1][0] == '~') {
        disguise(argv[1] + 1);
    } else if (strcmp(argv[1], "no_init") == 0) {
        REQUIRE(dynamic(DT_INIT)->d_tag == DT_INIT);
        dynamic(DT_INIT)->d_tag = DT_DEBUG;
    } else if (strcmp(argv[1], "weak") == 0) {
        weaken_imports();
    } else if (strcmp(argv[1], "symbolic") == 0) {
        make_symbolic();
    } else {
        REQUIRE(strcmp(argv[1], "lazy") == 0);
        make_lazy();
    }
    return 0;
}
