// One call in four throws through two functions, and its handler then sleeps.
#include <cstdio>
#include <stdexcept>
#include <string>
#include <unistd.h>

namespace shop
{
struct Till {
    int total = 0;
    __attribute__((noipa)) int check(int price)
    {
        if (price % 4 == 1)
            throw std::runtime_error("no such price");
        return price;
    }
    __attribute__((noipa)) int add(int price)
    {
        std::string receipt(100, 'x');
        return total += check(price) + static_cast<int>(receipt.size());
    }
};

template <typename Number> __attribute__((noipa)) Number twice(Number value)
{
    return 2 * value;
}
} // namespace shop

int main()
{
    shop::Till till;
    int caught = 0;
    for (int price = 0; price < 40; price++) {
        try {
            till.add(price);
        } catch (const std::runtime_error &) {
            caught++;
            usleep(30000);
        }
        shop::twice(price);
    }
    std::fprintf(stderr, "counted %d\n", caught);
}
