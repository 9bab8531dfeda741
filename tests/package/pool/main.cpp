#include <cstdio>

#include <sluice/threadpool/priority_pool.hpp>

int main() {
    sluice::threadpool::priority_pool pool;
    std::printf("%d\n", pool.enqueue([] { return 6 * 7; }).get());
}
