/*
 * toucher PAGES [wait]: takes a known number of page faults. A thread "early" touches PAGES pages,
 * a thread "late" twice as many, and a child process "child" three times as many. With `wait`,
 * only "early" is born before a line comes on standard input, and it exits at the input's end.
 * It prints what getrusage counted from then on, as JSON.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

struct work {
    const char *name;
    size_t pages;
    pthread_barrier_t *start; /* or NULL */
};

static void *touch(void *context)
{
    const struct work *work = context;
    size_t page = (size_t)sysconf(_SC_PAGESIZE), size = work->pages * page;
    prctl(PR_SET_NAME, work->name);
    if (work->start)
        pthread_barrier_wait(work->start);
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        abort();
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += page)
        ((volatile char *)memory)[at] = 1;
    munmap(memory, size);
    return NULL;
}

static long faults(void)
{
    struct rusage own, children;
    getrusage(RUSAGE_SELF, &own);
    getrusage(RUSAGE_CHILDREN, &children);
    return own.ru_minflt + own.ru_majflt + children.ru_minflt + children.ru_majflt;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    size_t pages = strtoul(argv[1], NULL, 10);
    pthread_barrier_t start;
    pthread_t early, late;
    struct work works[] = {{"early", pages, &start}, {"late", 2 * pages}, {"child", 3 * pages}};
    pthread_barrier_init(&start, NULL, 2);
    if (pthread_create(&early, NULL, touch, &works[0]) != 0)
        return 1;
    if (argc > 2 && (puts("ready") < 0 || fflush(stdout) != 0 || getchar() == EOF))
        return 1;
    long before = argc > 2 ? faults() : 0;
    pthread_barrier_wait(&start);
    pthread_join(early, NULL);
    if (pthread_create(&late, NULL, touch, &works[1]) != 0)
        return 1;
    pthread_join(late, NULL);
    pid_t child = fork();
    if (child == 0) {
        touch(&works[2]);
        _exit(0);
    }
    waitpid(child, NULL, 0);
    printf("{\"faults\": %ld}\n", faults() - before);
    fflush(stdout);
    while (argc > 2 && getchar() != EOF)
        continue;
    return 0;
}
