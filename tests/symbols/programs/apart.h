#pragma once

/* Keeps a function whole and under its own name: not inlined, cloned or merged with its like. */
#if __has_attribute(noipa)
#define APART __attribute__((noipa, aligned(64)))
#else
#define APART __attribute__((noinline, aligned(64)))
#endif
