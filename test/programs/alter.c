/* alter HOW LIBRARY: edits a copy of libpapi in place, into one that was linked differently.
 *
 *   symbolic   its calls to itself stay inside it, as under -Bsymbolic-functions
 *   lazy       its imports are bound at their first call, without RELRO
 *   OLD=NEW    it imports NEW, another name of the same libc function, in place of OLD
 */
#include "harness.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static char *image;

static Elf64_Shdr *section(unsigned type) {
    const Elf64_Ehdr *header = (Elf64_Ehdr *)image;
    Elf64_Shdr *sections = (Elf64_Shdr *)(image + header->e_shoff);
    int i = 0;
    while (i < header->e_shnum && sections[i].sh_type != type)
        i++;
    REQUIRE(i < header->e_shnum);
    return &sections[i];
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

static Elf64_Sym *symbol(const char *names, const char *name) {
    const Elf64_Shdr *table = section(SHT_DYNSYM);
    Elf64_Sym *entry = (Elf64_Sym *)(image + table->sh_offset);
    const Elf64_Sym *end = entry + table->sh_size / sizeof *entry;
    while (entry < end && strcmp(names + entry->st_name, name) != 0)
        entry++;
    REQUIRE(entry < end);
    return entry;
}

/* The new name is stored in the tail of a weak import that nothing defines. */
static void rename_import(const char *old_name, const char *new_name) {
    static const char spare[] = "_ITM_deregisterTMCloneTable";
    char *names = image + section(SHT_STRTAB)->sh_offset;
    size_t length = strlen(new_name);
    REQUIRE(length < sizeof spare / 2);
    Elf64_Word place = symbol(names, spare)->st_name + sizeof spare - 1 - length;
    memcpy(names + place, new_name, length + 1);
    symbol(names, old_name)->st_name = place;
}

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    int fd = open(argv[2], O_RDWR);
    image = mmap(NULL, lseek(fd, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    REQUIRE(image != MAP_FAILED);

    char *equals = strchr(argv[1], '=');
    if (equals) {
        *equals = '\0';
        rename_import(argv[1], equals + 1);
    } else if (strcmp(argv[1], "symbolic") == 0) {
        make_symbolic();
    } else {
        REQUIRE(strcmp(argv[1], "lazy") == 0);
        make_lazy();
    }
    return 0;
}
