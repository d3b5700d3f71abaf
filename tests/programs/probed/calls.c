/* Makes calls whose number and length are known: calls SCENE COUNT. It prints its own count. */
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define _SDT_HAS_SEMAPHORES 1 /* NOLINT(clang-diagnostic-reserved-macro-identifier) */
#include <sys/sdt.h>

#if __has_attribute(noipa)
#define PROBED __attribute__((noipa, used)) static
#else
#define PROBED __attribute__((noinline, used)) static
#endif
#define NAP_US 5000
#define SLOW_US 30000

__attribute__((section(".probes"))) volatile unsigned short shop_order_semaphore;
__attribute__((section(".probes"))) volatile unsigned short shop_served_semaphore;

static volatile long counted;
static sigjmp_buf landing;

enum size {
    SMALL,
    LARGE
};

PROBED int handle(int id, enum size size, bool urgent, const char *label)
{
    counted++;
    if (id % 50 == 7)
        usleep(SLOW_US);
    return -id;
}

static void plain(long count)
{
    for (int i = 0; i < count; i++)
        handle(i, i % 2, i % 7 == 0, "label");
}

/* The count comes last, so that no call becomes a loop. */
PROBED long fibonacci(int n)
{
    long sum = n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    counted++;
    return sum;
}

static void recursion(long count)
{
    fibonacci((int)count);
}

PROBED int nap(unsigned microseconds)
{
    usleep(microseconds);
    return 42;
}

static int (*volatile nap_pointer)(unsigned) = nap;

PROBED int tail_direct(unsigned half)
{
    return nap(2 * half);
}

PROBED int tail_library(unsigned half)
{
    return usleep(2 * half);
}

PROBED int tail_pointer(unsigned half)
{
    return nap_pointer(2 * half);
}

static void tails(long count)
{
    for (; counted < count; counted++) {
        tail_direct(NAP_US / 2);
        tail_library(NAP_US / 2);
        tail_pointer(NAP_US / 2);
        /* No call is under way here, though nap() returns. */
        nap(SLOW_US);
    }
}

PROBED int may_jump(long id)
{
    if (id % 4 == 1)
        siglongjmp(landing, 1);
    return 1;
}

static void jumps(long count)
{
    for (; counted < count; counted++) {
        if (sigsetjmp(landing, 0))
            usleep(SLOW_US);
        else
            may_jump(counted);
    }
}

PROBED int interrupted(bool in_handler)
{
    counted++;
    if (!in_handler) {
        raise(SIGUSR1);
        usleep(NAP_US);
    }
    return in_handler;
}

static void on_signal(int number)
{
    interrupted(true); /* NOLINT(bugprone-signal-handler) */
}

/* The handler's stack lies above the frames that it interrupts. */
static void signals(long count)
{
    char stack[65536];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    for (long i = 0; i < count; i++)
        interrupted(false);
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
}

PROBED void *may_exit(void *unused)
{
    usleep(NAP_US);
    if (counted++ % 2)
        pthread_exit(NULL);
    return NULL;
}

static void exits(long count)
{
    for (pthread_t thread; counted < count && !pthread_create(&thread, NULL, may_exit, NULL);)
        pthread_join(thread, NULL);
    usleep(SLOW_US);
}

PROBED long tiny(long value)
{
    return value + 1;
}

static void hot(long count)
{
    while (counted < count)
        counted = tiny(counted);
}

static void paced(long count)
{
    for (; counted < count; counted = tiny(counted))
        usleep(NAP_US);
}

static void hangs(long count)
{
    plain(count);
    nap(60 * 1000000);
}

static void *serve(void *order)
{
    long id = *(long *)order;
    usleep(NAP_US);
    DTRACE_PROBE2(shop, served, id, *(long *)order);
    return NULL;
}

/* It counts only while a probe has raised the semaphore. */
static void orders(long count)
{
    pthread_t thread;
    for (long id = 0; id < count && shop_order_semaphore; id++, counted++) {
        short change = (short)-id;
        DTRACE_PROBE3(shop, order, id, change, 7);
        if (!pthread_create(&thread, NULL, serve, &id))
            pthread_join(thread, NULL);
    }
}

static void system_calls(long count)
{
    for (; counted < count; counted++) {
        fsync(-1);
        getppid();
    }
}

static inline __attribute__((always_inline)) void folded(long value)
{
    counted += value * counted + 1;
}

static void inlined(long count)
{
    folded(count);
}

static long long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

int main(int argc, char **argv)
{
#define SCENE(name) \
    {               \
#name, name \
    }
    static const struct {
        const char *name;
        void (*play)(long count);
    } scenes[] = {SCENE(plain),   SCENE(recursion), SCENE(tails),        SCENE(jumps),
                  SCENE(signals), SCENE(exits),     SCENE(hot),          SCENE(paced),
                  SCENE(hangs),   SCENE(orders),    SCENE(system_calls), SCENE(inlined)};
    for (size_t i = 0; argc == 3 && i < sizeof(scenes) / sizeof(*scenes); i++) {
        if (!strcmp(argv[1], scenes[i].name)) {
            long long began = now();
            scenes[i].play(strtol(argv[2], NULL, 10));
            fprintf(stderr, "counted %ld\ntook %lld ns\n", counted, now() - began);
            return 0;
        }
    }
    return 2;
}
