/*
 * Spends a while in each kind of code whose name is hard to know. Its arguments are two builds of
 * plugin.c, which it loads one after the other, so that they share an address; and a
 * command, which a child of it turns into.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "apart.h"

typedef void spinner(void);

static void repeat(spinner *spin)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
        spin();
}

APART static void in_child(void)
{
    for (volatile int i = 0; i < 100000; i++)
        continue;
}

APART static void in_vdso(void)
{
    struct timespec now;
    for (int i = 0; i < 10000; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

static void run_plugin(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    spinner **entry = dlsym(library, "entry");
    printf("%p\n", (void *)*entry);
    repeat(*entry);
    dlclose(library);
}

static void run_generated(void)
{
    enum {
        SIZE = 256,
    };
    void *code =
        mmap(NULL, SIZE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, (void *)in_child, SIZE);
    __builtin___clear_cache(code, (char *)code + SIZE);
    char path[64];
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "this line is no symbol\n%lx %x JS:<generated>;\033[2J\n", (unsigned long)code,
            SIZE);
    fclose(map);
    printf("%s\n", path);
    repeat((spinner *)code);
}

int main(int argc, char **argv)
{
    run_plugin(argv[1]);
    run_plugin(argv[2]);
    repeat(in_vdso);
    run_generated();
    fflush(stdout);
    if (fork() == 0) {
        repeat(in_child);
        execv(argv[3], argv + 3);
    }
    return wait(NULL) < 0;
}
