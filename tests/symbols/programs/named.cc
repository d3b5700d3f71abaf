// Code with inlined calls, templates and namespaces, whose names and lines others can tell too.
#include <cstdio>

namespace shapes
{
volatile int sink;

static inline __attribute__((always_inline)) void innermost(int n)
{
    for (int i = 0; i < n; i++)
        sink = sink + i;
}

template <typename T> struct Circle {
    __attribute__((always_inline)) void middle(T n)
    {
        innermost(n);
        std::puts("middle");
    }

    __attribute__((noinline)) T area(T n)
    {
        middle(n + 1);
        return sink;
    }
};
} // namespace shapes

// As rustc names its functions, the old way and the new.
__attribute__((noinline)) int old_rust() __asm__("_ZN4core3fmt5write17h0123456789abcdefE");
__attribute__((noinline)) int new_rust() __asm__("_RNvNtCs1234_7mycrate6parser5parse");

int old_rust()
{
    return shapes::sink + 1;
}

int new_rust()
{
    return shapes::sink + 2;
}

extern "C" __attribute__((noinline)) int plain(int n)
{
    return shapes::Circle<int>().area(n) + SALT;
}

int main(int argc, char **)
{
    return plain(argc) + old_rust() + new_rust();
}
