/* Keeps changing the top of its stack, so that copies of it do not compress. Runs until killed. */
#include <stdint.h>

int main(void)
{
    volatile uint64_t words[4096];
    for (uint64_t state = 1, i = 0;; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        words[i % (sizeof(words) / sizeof(*words))] = state ^ state >> 32;
    }
}
