/* A library with one busy function, which -DNAME= names. */
#ifndef NAME
#define NAME plugin
#endif

static void NAME(void)
{
    for (volatile int i = 0; i < 100000; i++)
        continue;
}

void (*entry)(void) = NAME;
