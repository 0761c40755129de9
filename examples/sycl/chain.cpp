// A chain of element-wise kernels, which Weft fuses with no hint.

#include "example.hpp"

int main() {
  constexpr size_t n = 1 << 23;
  sycl::queue queue{sycl::property::queue::in_order()};
  float *x = sycl::malloc_device<float>(n, queue), *t = sycl::malloc_device<float>(n, queue);
  float *y = sycl::malloc_device<float>(n, queue);
  queue.parallel_for(n, [=](sycl::id<1> i) { x[i] = sample(i); }).wait();
  measure(queue, [&] {
    queue.parallel_for(n, [=](sycl::id<1> i) { t[i] = 2 * x[i]; });
    queue.parallel_for(n, [=](sycl::id<1> i) { y[i] = t[i] + 1; });
    queue.parallel_for(n, [=](sycl::id<1> i) { t[i] = y[i] * y[i]; });
    queue.parallel_for(n, [=](sycl::id<1> i) { y[i] = t[i] - x[i]; });
  });
  std::vector<float> host(n);
  queue.copy(y, host.data(), n).wait();
  for (size_t i = 0; i < n; i++)
    expect(host[i] == (2 * sample(i) + 1) * (2 * sample(i) + 1) - sample(i), "a value");
  for (float *memory : {x, t, y})
    sycl::free(memory, queue);
}
