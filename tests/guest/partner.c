/*
 * partner FROM TO ROUNDS: with SECRET on its stack, spins, wakes another partner through the FIFO
 * TO, and waits for it on the FIFO FROM.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#ifndef SECRET
#define SECRET "a secret"
#endif

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    volatile unsigned char secret[] = SECRET;
    int from = open(argv[1], O_RDWR), to = open(argv[2], O_RDWR);
    for (long round = strtol(argv[3], NULL, 10); round > 0; round--) {
        unsigned char byte = 0;
        for (size_t i = 0; i < 200000; i++)
            byte ^= secret[i % sizeof(secret)];
        if (write(to, &byte, 1) != 1 || read(from, &byte, 1) != 1)
            return 1;
        usleep(2000);
    }
    return 0;
}
