// Stands in for `dotnet`, which the downloaded runtime lacks.

#include <dlfcn.h>

int main(int count, const char **words) {
    void *library = dlopen("/dotnet/libhostfxr.so", RTLD_NOW);
    int (*run)(int, const char **) = dlsym(library, "hostfxr_main");
    return run(count, words);
}
