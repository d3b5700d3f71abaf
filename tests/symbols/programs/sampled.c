/*
 * Samples itself as the kernel would, and writes the registers and stack bytes to standard output.
 * Each function named step_X keeps a list of calls up to date, which tells what the stack must be.
 * They have every kind of frame that we know of.
 */
#include <alloca.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#include "apart.h"
#include "snapshot.h"

#define STEP APART static
#define ENTER(letter) (calls[depth] = (letter), depth++)
#define LEAVE() (depth--)

enum {
    MOST_STACK = 32768,
};

static volatile char calls[32];
static volatile int depth, taken, sink, seen_handler, seen_library;
static int wanted;
static char *stack_top;
static char text[600], copy[600];

static void put(const void *data, size_t size)
{
    if (write(STDOUT_FILENO, data, size) != (ssize_t)size)
        _exit(1);
}

static char *copy_registers(const mcontext_t *context, struct snapshot *out)
{
#if defined(__x86_64__)
    static const int order[24] = {REG_RAX, REG_RBX, REG_RCX, REG_RDX,       REG_RSI, REG_RDI,
                                  REG_RBP, REG_RSP, REG_RIP, [16] = REG_R8, REG_R9,  REG_R10,
                                  REG_R11, REG_R12, REG_R13, REG_R14,       REG_R15};
    for (; out->register_count < 24; out->register_count++)
        out->registers[out->register_count] = (uint64_t)context->gregs[order[out->register_count]];
    return (char *)context->gregs[REG_RSP]; // NOLINT(performance-no-int-to-ptr)
#elif defined(__aarch64__)
    memcpy(out->registers, context->regs, sizeof(context->regs));
    out->registers[31] = context->sp;
    out->registers[32] = context->pc;
    out->register_count = 33;
    return (char *)context->sp;
#else
    unsigned long registers[16];
    memcpy(registers, (const char *)context + offsetof(mcontext_t, arm_r0), sizeof(registers));
    for (; out->register_count < 16; out->register_count++)
        out->registers[out->register_count] = registers[out->register_count];
    return (char *)context->arm_sp;
#endif
}

/* On a slow machine the timer can fire again before a single instruction has run. */
static void start_timer(bool stuck)
{
    static int delay;
    delay = stuck && delay < 100000 ? 2 * delay : 50 + taken % 101;
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = delay}, NULL);
}

static void take_sample(int signal, siginfo_t *info, void *context)
{
    struct snapshot snapshot = {0};
    char *sp = copy_registers(&((ucontext_t *)context)->uc_mcontext, &snapshot);
    snapshot.stack_size = stack_top - sp < MOST_STACK ? (uint64_t)(stack_top - sp) : MOST_STACK;
    for (int i = 0; i < depth; i++)
        snapshot.calls[i] = calls[i];
    put(&snapshot, sizeof(snapshot));
    put(sp, snapshot.stack_size);
    taken++;
    seen_handler |= strchr(snapshot.calls, 'h') != NULL;
    seen_library |= strchr(snapshot.calls, 'q') != NULL;
    static struct snapshot last;
    start_timer(memcmp(&last, &snapshot, sizeof(last)) == 0);
    last = snapshot;
}

STEP int step_leaf_l(int n)
{
    ENTER('l');
    for (int i = 0; i < n; i++)
        sink += i;
    LEAVE();
    return n;
}

STEP int step_recursive_r(int n)
{
    ENTER('r');
    sink += n ? step_recursive_r(n - 1) : step_leaf_l(20);
    LEAVE();
    return n;
}

STEP void step_alloca_a(size_t size)
{
    ENTER('a');
    char *room = alloca(size);
    memcpy(room, text, size);
    sink += step_leaf_l(room[size / 2] % 8 + (int)strlen(text) % 8);
    LEAVE();
}

STEP double step_floats_f(double a, double b, double c)
{
    ENTER('f');
    a += step_leaf_l(3);
    b *= step_leaf_l(4);
    LEAVE();
    return a * b + c;
}

STEP void step_big_b(int n)
{
    ENTER('b');
    volatile int big[1300];
    big[n] = n;
    switch (sink & 7) {
    case 0:
        step_leaf_l(big[n]);
        break;
    case 1:
        step_recursive_r(1);
        break;
    case 2:
        step_alloca_a(10);
        break;
    case 3:
        step_floats_f(1, 2, 3);
        break;
    case 4:
        if (big[n] < 0)
            abort();
    }
    LEAVE();
}

STEP int step_compare_c(const void *a, const void *b)
{
    ENTER('c');
    int order = *(const int *)a - *(const int *)b;
    LEAVE();
    return order;
}

STEP void step_libc_q(void)
{
    ENTER('q');
    int numbers[] = {5, 3, 9, 1, 7, 2};
    qsort(numbers, 6, sizeof(int), step_compare_c);
    snprintf(copy, sizeof(copy), "%d %.9s", sink, text);
    void *volatile memory = malloc(100 + (size_t)(sink & 0xfff));
    free(memory);
    LEAVE();
}

STEP void step_handler_h(int signal)
{
    ENTER('h');
    step_leaf_l(200);
    LEAVE();
}

STEP void step_work_w(int until)
{
    ENTER('w');
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    static char alternate[1 << 17];
    sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof(alternate)}, NULL);
    pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
    for (unsigned round = 0; taken < until || !seen_handler || !seen_library; round++) {
        step_recursive_r(5);
        step_alloca_a(100 + round % 400);
        sink += (int)step_floats_f(1, 2, 3);
        step_big_b(3);
        step_libc_q();
        if (round % 4 == 0)
            raise(SIGUSR1);
    }
    pthread_sigmask(SIG_BLOCK, &alarm, NULL);
    LEAVE();
}

STEP void *step_thread_t(void *unused)
{
    ENTER('t');
    pthread_attr_t attributes;
    void *base;
    size_t size;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &base, &size);
    stack_top = (char *)base + size;
    step_work_w(wanted);
    LEAVE();
    return NULL;
}

static int put_mappings(struct dl_phdr_info *object, size_t size, void *program)
{
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        struct snapshot_mapping mapping = {object->dlpi_addr + segment->p_vaddr, segment->p_memsz,
                                           segment->p_offset};
        snprintf(mapping.path, sizeof(mapping.path), "%s",
                 object->dlpi_name[0] ? object->dlpi_name : (char *)program);
        put(&mapping, sizeof(mapping));
    }
    return 0;
}

#ifdef __aarch64__
/* The emulator has no vDSO, so we bring the same trampoline. */
void trampoline(void);
__asm__(".text\nnop\ntrampoline: mov x8, #139\nsvc #0");

static void install_handler(void)
{
    const unsigned long action[] = {(unsigned long)step_handler_h, 0x04000000,
                                    (unsigned long)trampoline, 0};
    syscall(SYS_rt_sigaction, SIGUSR1, action, NULL, 8);
}
#else
static void install_handler(void)
{
    signal(SIGUSR1, step_handler_h);
}
#endif

/* Arguments: how many samples to take at least, and the path to claim for this program. */
int main(int argc, char **argv)
{
    wanted = (int)strtol(argv[1], NULL, 10);
    stack_top = (char *)argv;
    memset(text, 'x', sizeof(text) - 1);
    dl_iterate_phdr(put_mappings, argv[2]);
    put(&(struct snapshot_mapping){0}, sizeof(struct snapshot_mapping));

    struct sigaction action = {.sa_sigaction = take_sample, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaction(SIGALRM, &action, NULL);
    sigaddset(&action.sa_mask, SIGALRM);
    sigprocmask(SIG_BLOCK, &action.sa_mask, NULL);
    install_handler();
    start_timer(false);
    step_work_w(wanted / 2);
    pthread_t thread;
    return pthread_create(&thread, NULL, step_thread_t, NULL) || pthread_join(thread, NULL);
}
