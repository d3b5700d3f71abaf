/* hop FIRST CPU...: goes to the first CPU, takes the name "hopper", and then visits the others. */
#include <sched.h>
#include <stdlib.h>
#include <sys/prctl.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        cpu_set_t set;
        CPU_ZERO(&set);
        CPU_SET(atoi(argv[i]), &set);
        if (sched_setaffinity(0, sizeof(set), &set) < 0)
            return 1;
        prctl(PR_SET_NAME, "hopper");
    }
    return 0;
}
