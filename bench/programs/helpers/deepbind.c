/* Runs papi_bench as a plugin that binds to libpapi before any preload. */
#include <dlfcn.h>
#include <limits.h>
#include <papi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    /* Loaded with the plugin, libpapi would bind past the simulated PMU as well. */
    PAPI_is_initialized();

    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s.so", argv[0]);
    void *plugin = dlopen(path, RTLD_NOW | RTLD_DEEPBIND);
    void *plugin_main = plugin ? dlsym(plugin, "main") : NULL;
    if (!plugin_main) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    return ((int (*)(int, char **))plugin_main)(argc, argv);
}
