#pragma once

#include <pthread.h>

/* Starts a thread that takes no signals. `stack_size` is 0 for the usual one. Returns an errno. */
int gv_thread_start(pthread_t *thread, size_t stack_size, void *(*run)(void *), void *context);
